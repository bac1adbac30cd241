package policy

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// effect is what a preset knows of a request. A later one is the greater.
type effect int

const (
	reads effect = iota
	// harmless can be repeated at no cost, as telemetry can, or the minting of a
	// short-lived token. Where a rule allows other writes, it is passed on as a read.
	harmless
	// mayWrite would be a read with another body.
	mayWrite
	writes
)

// preset is what is known about one kind of service. Any part may be absent.
// docs/guides/presets.md says what each was checked against.
type preset struct {
	// post tells what a POST does by its path. A route outranks it.
	post func(q request) effect
	// getWrites recognises a GET that changes something, or may.
	getWrites test
	// anyMethod recognises a write that the service runs whatever its method.
	anyMethod test
	// batch recognises a request that carries others, in Google's format.
	batch test
	// probe recognises an empty write, with which a client prepares for the real one.
	probe test
	// methodParameter is a part of the query that stands in for the method.
	methodParameter string

	// operations returns what a request asks for, where one path serves many.
	// known is false if it could be anything. endpoint is a part of that path.
	operations func(q request) (asked operations, known bool)
	endpoint   string

	// volatile differs between two tries at any write, and varying at this one.
	// Ledgers hold fingerprints, so a released preset's must stay as they are.
	volatile []api.Selector
	varying  func(q request) []api.Selector
	// compared returns the body without what differs inside a field or its framing.
	compared func(q request) *fingerprint.Body
	// parses recognises a write whose retries cannot be known without parsing its body.
	parses test

	judge        func(q request, resp *api.Response) Verdict
	onDivergence string
}

// test recognises a kind of request.
type test func(q request) bool

// anyPreset reports whether one of the rule's presets has a test that q passes.
func (r *Rule) anyPreset(q request, testOf func(preset) test) bool {
	return slices.ContainsFunc(r.presets, func(p preset) bool { return testOf(p) != nil && testOf(p)(q) })
}

var presets = map[string]preset{
	"openai": {post: openAIPost, volatile: selectors("header.Api-Key", "header.X-Client-Request-Id")},
	"anthropic": {
		post:     byPath(endings("/v1/messages", "/v1/messages/count_tokens", "/v1/complete"), endings("/api/event_logging/batch", "/api/event_logging/v2/batch")),
		volatile: selectors("header.X-Api-Key"),
	},
	"git": {
		post:  byPath(endings("/git-upload-pack", "/info/lfs/objects/batch", "/info/lfs/locks/verify"), nil),
		probe: probesGit,
		// A missed push holds its own refs, and not the whole host.
		onDivergence: api.DivergenceAllow,
	},
	"npm": {
		post:     byPath(endings("/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits", "/-/npm/v1/security/audits/quick"), nil),
		volatile: selectors("header.Npm-Session", "header.Npm-Otp"),
	},
	"stripe": {
		post:     byPath(nil, endings("/v1/invoices/create_preview")),
		volatile: selectors("header.X-Stripe-Client-Telemetry", "header.X-Stripe-Client-User-Agent"),
	},
	"twilio":  {post: byPath(paths("/v2/batch/query"), nil), volatile: selectors("header.X-Twilio-Client")},
	"graphql": {operations: graphQLOperations, endpoint: "/graphql", getWrites: mutatesByURL},
	"mcp":     {operations: mcpOperations, endpoint: "/mcp", parses: isPost},
	"aws":     awsPreset,
	"bedrock": bedrockPreset,
	"github":  gitHubPreset,
	"slack":   slackPreset,
	"google":  googlePreset,
	"gemini":  geminiPreset,
	"mail":    mailPreset,
}

// endings matches paths by their ends, since compatible services put their own prefixes in front.
func endings(ends ...string) *regexp.Regexp { return paths(".*(?:" + strings.Join(ends, "|") + ")") }

// byPath returns a preset's post. Either set of paths may be nil.
func byPath(readPaths, harmlessPaths *regexp.Regexp) func(request) effect {
	return func(q request) effect {
		switch {
		case readPaths != nil && q.at(readPaths):
			return reads
		case harmlessPaths != nil && q.at(harmlessPaths):
			return harmless
		}
		return writes
	}
}

// readsWithout is for a call that is a read unless its body, which is an object, has a member.
func readsWithout(body *jsontree.Node, name string) effect {
	if !body.Is(jsontree.Object) || slices.ContainsFunc(body.Children, func(member *jsontree.Node) bool {
		return member.Name == name && string(member.Raw) != "null"
	}) {
		return mayWrite
	}
	return reads
}

var openAIPaths = byPath(
	endings(
		"/completions", "/responses/input_tokens", "/responses/compact", "/embeddings", "/moderations",
		"/audio/speech", "/audio/transcriptions", "/audio/translations", "/images/generations", "/images/edits",
	),
	endings("/traces/ingest", "/images/variations"),
)

func openAIPost(q request) effect {
	if strings.HasSuffix(q.URL.EscapedPath(), "/responses") {
		// The server adds the call's input and output to a conversation's history.
		return readsWithout(q.json(), "conversation")
	}
	return openAIPaths(q)
}

// probesGit recognises the empty push with which git tries its credentials
// before a large one. Four bytes can hold a flush packet and nothing more.
func probesGit(q request) bool {
	return q.method == http.MethodPost && strings.HasSuffix(q.URL.Path, gitpush.Path) && q.Header.Get("Content-Length") == "4"
}

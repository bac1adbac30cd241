package policy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// preset is what is known about one kind of service.
type preset struct {
	// paths ends the paths at which a POST is a read. Compatible services put
	// their own prefixes in front.
	paths []string
	// unless names the paths of those at which some bodies make it a write. A body
	// that has not been read, or is not JSON, is nil.
	unless map[string]func(body *jsontree.Node) bool
	// harmless ends the paths at which a POST can be repeated at no cost, such as
	// telemetry. Where a rule allows other writes, it is passed on as a read.
	harmless []string
	// reads recognises a read by its content, and endpoint is a word in the
	// usual path for it.
	reads    func(method string, req *http.Request, body *jsontree.Node) bool
	endpoint string

	volatile     []api.Selector
	onDivergence string
}

var presets = map[string]preset{
	"openai": {
		paths: []string{
			"/completions", "/responses", "/responses/input_tokens", "/responses/compact", "/embeddings", "/moderations",
			"/audio/speech", "/audio/transcriptions", "/audio/translations", "/images/generations", "/images/edits",
		},
		unless:   map[string]func(*jsontree.Node) bool{"/responses": mayJoinConversation},
		harmless: []string{"/traces/ingest", "/images/variations"},
		volatile: selectors("header.Api-Key", "header.X-Client-Request-Id"),
	},
	"anthropic": {
		paths:    []string{"/v1/messages", "/v1/messages/count_tokens", "/v1/complete"},
		harmless: []string{"/api/event_logging/batch", "/api/event_logging/v2/batch"},
		volatile: selectors("header.X-Api-Key"),
	},
	"git": {
		paths: []string{"/git-upload-pack", "/info/lfs/objects/batch", "/info/lfs/locks/verify"},
		// A missed push holds its own refs, and not the whole host.
		onDivergence: api.DivergenceAllow,
	},
	"npm": {
		paths:    []string{"/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits", "/-/npm/v1/security/audits/quick"},
		volatile: selectors("header.Npm-Session", "header.Npm-Otp"),
	},
	"stripe": {
		harmless: []string{"/v1/invoices/create_preview"},
		volatile: selectors("header.X-Stripe-Client-Telemetry", "header.X-Stripe-Client-User-Agent"),
	},
	"graphql": {reads: readsGraphQL, endpoint: "/graphql"},
	"mcp":     {reads: readsMCP, endpoint: "/mcp"},
}

// readsPath reports whether a POST to a path is a read, and if not, whether
// another body would make it one.
func (p preset) readsPath(path string, body *jsontree.Node, othersAllowed bool) (read, bodyMatters bool) {
	endsPath := func(end string) bool { return strings.HasSuffix(path, end) }
	if i := slices.IndexFunc(p.paths, endsPath); i >= 0 {
		writes := p.unless[p.paths[i]]
		return writes == nil || !writes(body), writes != nil
	}
	return othersAllowed && slices.ContainsFunc(p.harmless, endsPath), false
}

// mayJoinConversation reports whether a model call may add its input and output
// to a history that the server keeps.
func mayJoinConversation(body *jsontree.Node) bool {
	return !body.Is(jsontree.Object) || slices.ContainsFunc(body.Children, func(member *jsontree.Node) bool {
		return member.Name == "conversation" && string(member.Raw) != "null"
	})
}

// probesGit recognises the empty push with which git tries its credentials
// before a large one. Four bytes can hold a flush packet and nothing more.
func probesGit(req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, gitpush.Path) && req.Header.Get("Content-Length") == "4"
}

// every reports whether body is a message, or a batch of them, that all pass.
func every(body *jsontree.Node, pass func(*jsontree.Node) bool) bool {
	messages := body.Each()
	return len(messages) > 0 && !slices.ContainsFunc(messages, func(m *jsontree.Node) bool { return !pass(m) })
}

// mcpReads lists the protocol's requests that change nothing outside the session.
var mcpReads = []string{
	"initialize", "ping", "server/discover", "tools/list", "prompts/list", "prompts/get",
	"resources/list", "resources/read", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"subscriptions/listen", "completion/complete", "logging/setLevel", "tasks/get", "tasks/list", "tasks/result",
}

func readsMCP(method string, req *http.Request, body *jsontree.Node) bool {
	if method == http.MethodDelete {
		return req.Header.Get("Mcp-Session-Id") != "" // it ends the session
	}
	return method == http.MethodPost && every(body, func(m *jsontree.Node) bool {
		if m.Get("jsonrpc").Text() != "2.0" {
			return false
		}
		// An answer to a request of the server's belongs to a call in progress.
		if m.Only("jsonrpc", "id", "result", "error") {
			return true
		}
		name := m.Get("method").Text()
		return m.Only("jsonrpc", "id", "method", "params") && (slices.Contains(mcpReads, name) || strings.HasPrefix(name, "notifications/"))
	})
}

func readsGraphQL(method string, req *http.Request, body *jsontree.Node) bool {
	return method == http.MethodPost && !req.URL.Query().Has("query") &&
		!req.URL.Query().Has("operationName") &&
		every(body, func(m *jsontree.Node) bool {
			return m.Only("query", "variables", "operationName", "extensions") && m.Get("query").Is(jsontree.String) &&
				operationOf(m.Get("query").Text(), m.Get("operationName")) == ast.Query
		})
}

func mutatesByURL(u *url.URL) bool {
	return slices.ContainsFunc(u.Query()["query"], func(text string) bool { return operationOf(text, nil) == ast.Mutation })
}

// maxGraphQLTokens also bounds the depth to which the parser recurses.
const maxGraphQLTokens = 15_000

// operationOf returns the kind of the operation that a document would run, or ""
// if it does not parse. With no name, one mutation makes the whole a mutation.
func operationOf(document string, name *jsontree.Node) (kind ast.Operation) {
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: document}, maxGraphQLTokens)
	if err != nil {
		return ""
	}
	for _, op := range parsed.Operations {
		if name.Is(jsontree.String) && name.Text() != "" && name.Text() != op.Name {
			continue
		}
		kind = op.Operation
		if kind != ast.Query {
			break
		}
	}
	return kind
}

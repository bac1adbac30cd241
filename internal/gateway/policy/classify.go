package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// Kind is how a request is treated. A later Kind is the stricter.
type Kind int

// The kinds.
const (
	Read Kind = iota
	Write
	Denied
)

// Treatment is what a rule says about one request.
type Treatment struct {
	Kind Kind
	// Reason says why the request is denied.
	Reason string
	// BodyMatters is true if a body could make this request a read.
	BodyMatters bool

	// The rest is for writes.
	// Operation names what the request does, where its path does not.
	Operation   string
	Key, Ignore []api.Selector
	KeyScope    string
	KeyWindow   time.Duration
	PathValue   func(name string) string
}

// Many frameworks let these stand in for the method.
var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// Classify says how to treat req, whose body it does not touch. body is the
// same as JSON, or nil if it is something else or has not been read.
func (r *Rule) Classify(req *http.Request, body *jsontree.Node) Treatment {
	if len(r.Routes)+len(r.presets) > 0 && slices.ContainsFunc(strings.FieldsFunc(req.URL.Path, isSlash), isDots) {
		return Treatment{Kind: Denied, Reason: `its path has a "." or ".." segment, so it cannot be matched to a route`}
	}
	t := r.classify(strings.ToUpper(req.Method), req, body)
	for _, name := range overrideHeaders {
		for _, method := range req.Header.Values(name) {
			if other := r.classify(strings.ToUpper(method), req, body); other.Kind > t.Kind {
				t = other
			}
		}
	}
	return t
}

func isSlash(r rune) bool { return r == '/' || r == '\\' }

func isDots(segment string) bool {
	segment, _, _ = strings.Cut(segment, ";")
	return segment == "." || segment == ".."
}

func (r *Rule) classify(method string, req *http.Request, body *jsontree.Node) Treatment {
	m := r.findRoute(method, req.URL)
	switch {
	case m.route != nil && m.route.TreatAs == api.TreatAsDeny:
		return Treatment{Kind: Denied, Reason: fmt.Sprintf("rule %q denies the route %q", r.Name, m.route.Pattern())}
	case m.route != nil && m.route.TreatAs == api.TreatAsRead:
		return Treatment{Kind: Read}
	}
	// A route makes a write of a GET only by naming the method.
	safe := method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	if safe && (m.route == nil || m.route.Method == "") && (!r.Uses("graphql") || !mutatesByURL(req.URL)) {
		return Treatment{Kind: Read}
	}

	if r.Uses("git") && method == http.MethodPost && probesGit(req) && (m.route != nil || r.OtherWrites == api.OtherWritesAllow) {
		return Treatment{Kind: Read}
	}

	t := Treatment{Kind: Write}
	for _, p := range r.presets {
		if m.route == nil && method == http.MethodPost {
			read, bodyMatters := p.readsPath(req.URL.EscapedPath(), body, r.OtherWrites == api.OtherWritesAllow)
			if read {
				return Treatment{Kind: Read}
			}
			t.BodyMatters = t.BodyMatters || bodyMatters
		}
		// Where writes are listed, a harmless body must not open every other path.
		endpoint := m.route != nil || r.OtherWrites == api.OtherWritesAllow || p.endpoint != "" && strings.Contains(req.URL.Path, p.endpoint)
		if p.reads != nil && endpoint {
			if p.reads(method, req, body) {
				return Treatment{Kind: Read}
			}
			t.BodyMatters = true
		}
		t.Ignore = append(t.Ignore, p.volatile...)
	}
	if m.route != nil {
		t.Key, t.KeyScope, t.KeyWindow, t.PathValue = m.route.key, m.route.scope, m.route.KeyWindow.Value(), m.pathValue
		t.Ignore = append(t.Ignore, m.route.ignore...)
	} else if r.OtherWrites == api.OtherWritesDeny {
		t.Kind, t.Reason = Denied, fmt.Sprintf("rule %q allows only the writes that its routes list", r.Name)
	}
	if r.Credential != nil {
		t.Ignore = append(t.Ignore, api.Selector{Part: api.PartHeader, Name: r.Credential.Header})
	}
	if r.UpstreamIdempotency != nil {
		t.Ignore = append(t.Ignore, api.Selector{Part: api.PartHeader, Name: r.UpstreamIdempotency.Header})
	}
	return t
}

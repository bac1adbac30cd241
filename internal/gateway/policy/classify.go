package policy

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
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
	// BodyMatters is true if a body could make the treatment less strict.
	BodyMatters bool

	// The rest is for writes.
	// Operation names what the request does, where its path does not.
	Operation string
	// Body is the request's, in the form in which it is to be compared.
	Body        *fingerprint.Body
	Key, Ignore []api.Selector
	KeyScope    string
	KeyWindow   time.Duration
	PathValue   func(name string) string
	// Approve is true if it must wait for a person.
	Approve bool
	// Route is the one that makes it a write, or nil.
	Route *api.Route
}

func deny(format string, args ...any) Treatment {
	return Treatment{Kind: Denied, Reason: fmt.Sprintf(format, args...)}
}

// Many frameworks let these stand in for the method.
var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// maxOverrides bounds how often one body is looked through.
const maxOverrides = 4

// Classify says how to treat req, whose own Body it does not touch. body is nil
// if it has not been read, and the treatment is then the strictest that any body could get.
// So it is for a large body, which WhyParse must have allowed.
func (r *Rule) Classify(req *http.Request, body *fingerprint.Body) Treatment {
	if len(r.Routes)+len(r.presets) > 0 && HasDotSegment(req.URL.Path) {
		return deny(`its path has a "." or ".." segment, so it cannot be matched to a route`)
	}
	overrides := r.overrides(req)
	if len(overrides) > maxOverrides {
		return deny("it names %d methods in place of its own", len(overrides))
	}
	q, parsed := request{Request: req, method: strings.ToUpper(req.Method), body: body}, body
	if body != nil && body.Large() {
		parsed = nil
	}
	t := r.classify(request{Request: req, method: q.method, body: parsed})
	for _, method := range overrides {
		if other := r.classify(request{Request: req, method: method, body: parsed}); other.Kind > t.Kind || other.Kind == t.Kind && other.Approve && !t.Approve {
			t = other
		}
	}
	if t.Kind == Write {
		r.leaveOutVolatile(q, &t)
	}
	return t
}

// HasDotSegment reports whether some server would find "." or ".." in a path that has been unescaped.
func HasDotSegment(path string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(path, isSlash), isDots)
}

func isSlash(r rune) bool { return r == '/' || r == '\\' }

func isDots(segment string) bool {
	segment, _, _ = strings.Cut(segment, ";")
	return segment == "." || segment == ".."
}

// overrides returns the other methods that upstream may take a request to have.
func (r *Rule) overrides(req *http.Request) (methods []string) {
	var given []string
	for _, name := range overrideHeaders {
		given = append(given, req.Header.Values(name)...)
	}
	for _, p := range r.presets {
		if p.methodParameter != "" {
			given = slices.AppendSeq(given, valuesIn(req.URL.RawQuery, p.methodParameter))
		}
	}
	for _, method := range given {
		method = strings.ToUpper(method)
		if len(methods) <= maxOverrides && !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	return methods
}

func (r *Rule) classify(q request) Treatment {
	find := r.routes.find
	if r.anyPreset(q, func(p preset) test { return p.anyMethod }) {
		find = r.routes.findAnyMethod
	}
	plain := find("", q.method, q.URL)
	if named := r.routes.operationsAt(q.method, q.URL, plain); len(named) > 0 {
		return r.treatOperations(q, plain, named)
	}
	t := r.treat(q, plain, plain.route != nil)
	if r.anyPreset(q, func(p preset) test { return p.batch }) && !plain.is(api.TreatAsDeny) && !plain.is(api.TreatAsRead) {
		return r.treatBatch(q, t, plain)
	}
	return t
}

// treat applies a route that names no operation, or the lack of one. listed is
// true if any route has the request's path.
func (r *Rule) treat(q request, m match, listed bool) Treatment {
	switch {
	case m.needsPost:
		return deny("rule %q allows it only as a POST", r.Name)
	case m.is(api.TreatAsDeny):
		return deny("rule %q denies the route %q", r.Name, m.route.Pattern())
	case m.is(api.TreatAsRead):
		return Treatment{Kind: Read}
	}
	// A route makes a write of a GET only by naming the method.
	if q.safe() && (m.route == nil || m.route.Method == "") && !r.anyPreset(q, func(p preset) test { return p.getWrites }) {
		return Treatment{Kind: Read}
	}
	othersAllowed := r.OtherWrites == api.OtherWritesAllow
	if r.anyPreset(q, func(p preset) test { return p.probe }) && (m.route != nil || othersAllowed) {
		return Treatment{Kind: Read}
	}

	t := m.write()
	for _, p := range r.presets {
		e := writes
		if m.route == nil && q.method == http.MethodPost && p.post != nil {
			e = p.post(q)
		}
		// Where writes are listed, a harmless body must not open every other path.
		if p.operations != nil && (listed || othersAllowed || strings.Contains(q.URL.Path, p.endpoint)) {
			asked, known := p.operations(q)
			t.Operation, t.BodyMatters = cmp.Or(t.Operation, asked.String()), t.BodyMatters || !known
			if known && !q.safe() {
				e = min(e, asked.effect())
			}
		}
		if e == reads || e == harmless && othersAllowed && m.route == nil {
			return Treatment{Kind: Read}
		}
		t.BodyMatters = t.BodyMatters || e == mayWrite
	}
	if m.route == nil && !othersAllowed {
		t.Kind, t.Reason = Denied, fmt.Sprintf("rule %q allows only the writes that its routes list", r.Name)
	}
	return t
}

// write returns the treatment of a write under the route, if there is one.
func (m match) write() Treatment {
	if m.route == nil {
		return Treatment{Kind: Write}
	}
	t := Treatment{
		Kind: Write, Key: m.route.key, KeyScope: m.route.scope, KeyWindow: m.route.KeyWindow.Value(),
		PathValue: m.pathValue, Ignore: slices.Clone(m.route.ignore), Route: &m.route.Route, Approve: m.route.approves(),
	}
	if m.route.Operation != "" {
		t.KeyScope += " " + m.route.Operation
	}
	return t
}

// leaveOutVolatile adds to a write's treatment what may differ between two tries.
func (r *Rule) leaveOutVolatile(q request, t *Treatment) {
	t.Body = q.body
	for _, p := range r.presets {
		t.Ignore = append(t.Ignore, p.volatile...)
		if q.body == nil {
			continue
		}
		if p.varying != nil {
			// Requests with different keys must not answer each other.
			t.Ignore = append(t.Ignore, slices.DeleteFunc(p.varying(q), func(s api.Selector) bool {
				return slices.ContainsFunc(t.Key, func(key api.Selector) bool { return strings.EqualFold(key.String(), s.String()) })
			})...)
		}
		if p.compared != nil && t.Body == q.body {
			t.Body = p.compared(q)
		}
	}
	t.Ignore = append(t.Ignore, r.OwnHeaders()...)
}

// OwnHeaders returns the headers that the rule has the gateway set.
func (r *Rule) OwnHeaders() (headers []api.Selector) {
	if r.Credential != nil {
		headers = append(headers, api.Selector{Part: api.PartHeader, Name: r.Credential.Header})
	}
	if r.UpstreamIdempotency != nil {
		headers = append(headers, api.Selector{Part: api.PartHeader, Name: r.UpstreamIdempotency.Header})
	}
	return headers
}

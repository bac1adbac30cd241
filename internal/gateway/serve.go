package gateway

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// exchange is one request and its answer.
type exchange struct {
	p    *Port
	w    http.ResponseWriter
	req  *http.Request
	conn *guestConn

	scheme, host string
	port         uint16

	// These are set by plan.
	grant *grant
	rule  *policy.Rule
	// kind is how the request is treated, and blind how it would be with no body.
	kind, blind policy.Kind
	write       write
	// standIn, if set, answers in place of upstream.
	standIn func() *api.Response

	// body is nil until it has been read whole; reading is true once that has begun.
	body    []byte
	reading bool
	// bodyRoom and answerRoom are what it has taken of the Port's limits.
	bodyRoom, answerRoom int64
	rpc                  rpc
}

func (p *Port) serve(w http.ResponseWriter, req *http.Request) {
	p.g.tasks.Add(1) // a handler can outlast its connection
	defer p.g.tasks.Done()
	conn := req.Context().Value(connKey{}).(*guestConn)
	x := &exchange{p: p, w: w, req: req, conn: conn, scheme: "http", port: conn.raw.port}
	defer x.returnRoom()
	defer p.track(nil, &use{allowed: func(*grant) bool { return true }})()
	if p.limits.requesting.Wait(req.Context()) != nil {
		x.refuse(busy())
		return
	}
	refusal := x.address()
	if refusal != nil {
		x.refuse(refusal)
		return
	}
	if x.host == api.GuestAPIHost && !p.net.Build {
		p.guestAPI.ServeHTTP(guestWriter{w, x}, req)
		return
	}
	refusal = x.plan(p.grant.Load())
	if spoiled := x.reading && x.body == nil; refusal != nil && !spoiled {
		latest := p.recheck(req.Context())
		if latest != x.grant {
			refusal = x.plan(latest)
		}
	}
	if refusal == nil {
		var done func()
		done, refusal = x.meetStandIn()
		defer done()
	}
	if refusal != nil {
		x.refuse(refusal)
		return
	}
	switch {
	case x.kind == policy.Write && x.rule.Mode == api.ModeLedger && p.net.Build:
		x.refuse(noLedger())
	case x.kind == policy.Write && x.rule.Mode == api.ModeLedger:
		x.record()
	case x.rpc.cancels != "" && p.calls.cancel(x.callKey(x.rpc.cancels)):
		// Upstream is not told: the call was claimed, and its result is wanted.
		x.note(verdictCancelled, http.StatusAccepted, "")
		w.WriteHeader(http.StatusAccepted)
	default:
		defer x.watchPolicy()()
		x.proxy()
	}
}

// address works out where the request is going. The gateway connects to that
// name and no other, so a forged Host takes only its own rule's secret with it.
func (x *exchange) address() *api.Refusal {
	if x.conn.secure {
		x.scheme = "https"
	}
	named := url.URL{Host: cmp.Or(x.req.Host, x.conn.raw.name)}
	x.host = api.CanonicalHost(named.Hostname())
	switch {
	case x.req.Method == http.MethodConnect || x.req.URL.Opaque != "" || x.req.URL.Path != "" && x.req.URL.Path[0] != '/':
		return refuse(api.RefusedBadRequest, "This is not a proxy, and the request needs a path: connect to the host itself.")
	case x.conn.secure && x.host != x.conn.raw.name:
		return refuse(api.RefusedMisdirected, "The request is for %q, but its TLS connection is for %q: connect to the host that you mean.", clip(x.host, 253), x.conn.raw.name)
	case named.Port() != "" && named.Port() != strconv.Itoa(int(x.port)):
		return refuse(api.RefusedMisdirected, "The request is for port %s, but was sent to port %d: connect to the port that you mean.", clip(named.Port(), 8), x.port)
	}
	return nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// origin leaves out a default port.
func (x *exchange) origin() string {
	return x.scheme + "://" + strings.TrimSuffix(hostPort(x.host, x.port), ":"+defaultPorts[x.scheme])
}

// plan applies a grant to the request, and reads the body if that takes it.
func (x *exchange) plan(g *grant) *api.Refusal {
	x.grant, x.rule = g, g.policy.Match(x.host, x.port)
	switch {
	case g.stale:
		return ledger.Stale()
	case g.permit.PolicyID == "":
		return refuse(api.RefusedDenied, "This session has no policy, so it cannot reach %s: ask an operator to give it one that allows that host.", clip(x.origin(), 270))
	case x.rule == nil:
		return refuse(api.RefusedDenied, "This session's policy does not allow %s: do without it, or ask an operator to add a rule.", clip(x.origin(), 270))
	case x.rule.Credential != nil && !x.conn.secure && !x.rule.Credential.AllowPlaintext:
		return refuse(api.RefusedDenied, "The credential for %s is sent only over TLS: use https.", x.host)
	}
	t := x.rule.Classify(x.req, nil)
	x.blind = t.Kind
	recorded := x.rule.Mode == api.ModeLedger
	// A stand-in, like the ledger, must not take a read for a write.
	if t.Kind == policy.Write && (recorded || g.standIn != nil) || t.Kind == policy.Denied && t.BodyMatters {
		refusal := x.readBody()
		if refusal != nil {
			return refusal
		}
		// A parsed body can be many times its size, so none outlives this call.
		if x.p.parsing.Acquire(x.p.ctx, 1) != nil {
			return busy()
		}
		defer x.p.parsing.Release(1)
		if x.p.g.limits.parses.Acquire(x.p.ctx, 1) != nil {
			return busy()
		}
		defer x.p.g.limits.parses.Release(1)
		body := fingerprint.ParseBody(x.req.Header, x.body)
		x.rpc = parseRPC(body.JSON, x.rule.Uses("mcp"))
		t = x.rule.Classify(x.req, body.JSON)
		if t.Kind == policy.Write && recorded {
			x.kind = t.Kind
			refusal = x.describe(t, body)
			x.write.Room = x.makeAnswerRoom
			return refusal
		}
	}
	x.kind = t.Kind
	if t.Kind == policy.Denied {
		return refuse(api.RefusedDenied, "This request was not sent, because %s: do without it, or ask an operator to change the policy.", t.Reason)
	}
	return nil
}

// watchPolicy resets the connection if the policy comes to treat the request
// more strictly than it was planned.
func (x *exchange) watchPolicy() (done func()) {
	rule, blind := x.rule, x.blind
	head := &http.Request{Method: x.req.Method, URL: x.req.URL, Header: x.req.Header.Clone()}
	return x.p.track(x.grant, &use{
		cut: func() { abort(x.conn.raw.tcp) },
		allowed: func(next *grant) bool {
			now := next.policy.Match(x.host, x.port)
			return sameReach(rule, now) && now.Classify(head, nil).Kind <= blind
		},
	})
}

func (x *exchange) note(verdict string, status int, actionID string) {
	entry := api.EgressEntry{
		Method: x.req.Method, Host: x.host, Path: x.req.URL.EscapedPath(),
		Verdict: verdict, Status: status, ActionID: actionID,
	}
	if x.port != 80 && x.port != 443 {
		entry.Host = hostPort(x.host, x.port)
	}
	if x.rule != nil {
		entry.Rule = x.rule.Name
	}
	x.p.note(entry)
}

package http1

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Exchange is one request and its answer.
type Exchange struct {
	gate  *gate.Gate
	calls *calls
	w     http.ResponseWriter
	req   *http.Request
	conn  *Conn

	scheme, host string
	port         uint16

	// These are set by plan.
	grant *gate.Grant
	rule  *policy.Rule
	// kind is how the request is treated, and blind how it would be with no body.
	kind, blind policy.Kind
	write       write
	// standIn, if set, answers in place of upstream.
	standIn func() *api.Response

	// body is nil until it has been read whole; reading is true once that has begun.
	body    []byte
	reading bool
	// bodyRoom and answerRoom are what it has taken of the guest's limits.
	bodyRoom, answerRoom int64
	rpc                  rpc
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.gate.Host.Tasks.Add(1) // a handler can outlast its connection
	defer s.gate.Host.Tasks.Done()
	conn := req.Context().Value(connKey{}).(*Conn)
	x := &Exchange{gate: s.gate, calls: &s.calls, w: w, req: req, conn: conn, scheme: "http", port: conn.Port}
	defer x.returnRoom()
	defer s.gate.Track(nil, &gate.Use{Allowed: func(*gate.Grant) bool { return true }})()
	if s.gate.Limits.Requesting.Wait(req.Context()) != nil {
		x.Refuse(gate.Busy())
		return
	}
	refusal := x.address()
	if refusal != nil {
		x.Refuse(refusal)
		return
	}
	if x.host == api.GuestAPIHost && !s.gate.Build {
		s.guestAPI(x, w, req)
		return
	}
	refusal = x.plan(s.gate.Grant())
	if spoiled := x.reading && x.body == nil; refusal != nil && !spoiled {
		latest := s.gate.Recheck(req.Context())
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
		x.Refuse(refusal)
		return
	}
	switch {
	case x.kind == policy.Write && x.rule.Mode == api.ModeLedger && s.gate.Build:
		x.Refuse(gate.NoLedger())
	case x.kind == policy.Write && x.rule.Mode == api.ModeLedger:
		x.record()
	case x.rpc.cancels != "" && s.calls.cancel(x.callKey(x.rpc.cancels)):
		// Upstream is not told: the call was claimed, and its result is wanted.
		x.Note(gate.VerdictCancelled, http.StatusAccepted, "")
		w.WriteHeader(http.StatusAccepted)
	case webSockets(x.rule, req) == api.WebSocketsGuarded:
		defer x.watchPolicy()()
		x.proxyGuarded(s.guard)
	default:
		defer x.watchPolicy()()
		x.proxy()
	}
}

// address works out where the request is going. The gateway connects to that
// name and no other, so a forged Host takes only its own rule's secret with it.
func (x *Exchange) address() *api.Refusal {
	if x.conn.Secure {
		x.scheme = "https"
	}
	named := url.URL{Host: cmp.Or(x.req.Host, x.conn.Name)}
	x.host = api.CanonicalHost(named.Hostname())
	switch {
	case x.req.Method == http.MethodConnect || x.req.URL.Opaque != "" || x.req.URL.Path != "" && x.req.URL.Path[0] != '/':
		return gate.Refuse(api.RefusedBadRequest, "This is not a proxy, and the request needs a path: connect to the host itself.")
	case x.conn.Secure && x.host != x.conn.Name:
		return gate.Refuse(api.RefusedMisdirected, "The request is for %q, but its TLS connection is for %q: connect to the host that you mean.", gate.Clip(x.host, 253), x.conn.Name)
	case named.Port() != "" && named.Port() != strconv.Itoa(int(x.port)):
		return gate.Refuse(api.RefusedMisdirected, "The request is for port %s, but was sent to port %d: connect to the port that you mean.", gate.Clip(named.Port(), 8), x.port)
	}
	return nil
}

func (x *Exchange) origin() string { return gate.Origin(x.scheme, x.host, x.port) }

// plan applies a grant to the request, and reads the body if that takes it.
func (x *Exchange) plan(g *gate.Grant) *api.Refusal {
	x.grant, x.rule = g, g.Policy.Match(x.host, x.port)
	switch {
	case g.Stale:
		return ledger.Stale()
	case g.Permit.PolicyID == "":
		return gate.Refuse(api.RefusedDenied, "This session has no policy, so it cannot reach %s: ask an operator to give it one that allows that host.", gate.Clip(x.origin(), 270))
	case x.rule == nil:
		return gate.Refuse(api.RefusedDenied, "This session's policy does not allow %s: do without it, or ask an operator to add a rule.", gate.Clip(x.origin(), 270))
	case x.rule.Mode == api.ModeGuarded:
		// The connection was made to another name, or under an earlier policy, so it has no guard.
		x.w.Header().Set("Connection", "close")
		return gate.Refuse(api.RefusedMisdirected, "This request was not sent, because %s is behind a guarded tunnel and this connection is not one: look that host up again, and make a new connection to it.", gate.Clip(x.origin(), 270))
	case x.rule.Credential != nil && !x.conn.Secure && !x.rule.Credential.AllowPlaintext:
		return gate.Refuse(api.RefusedDenied, "The credential for %s is sent only over TLS: use https.", x.host)
	case webSockets(x.rule, x.req) == api.WebSocketsDeny:
		return gate.Refuse(api.RefusedDenied, "Rule %q allows no WebSocket to %s: use plain requests, or ask an operator to change the policy.", x.rule.Name, gate.Clip(x.origin(), 270))
	}
	t := x.rule.Classify(x.req, nil)
	x.blind = t.Kind
	recorded := x.rule.Mode == api.ModeLedger
	// A stand-in, like the ledger, must not take a read for a write.
	if t.Kind == policy.Write && (recorded || g.StandIn != nil) || t.Kind == policy.Denied && t.BodyMatters {
		_, refusal := x.ReadBody()
		if refusal != nil {
			return refusal
		}
		// A parsed body can be many times its size, so none outlives this call.
		if x.gate.Limits.Parsing.Acquire(x.gate.Ctx, 1) != nil {
			return gate.Busy()
		}
		defer x.gate.Limits.Parsing.Release(1)
		if x.gate.Limits.HostParsing.Acquire(x.gate.Ctx, 1) != nil {
			return gate.Busy()
		}
		defer x.gate.Limits.HostParsing.Release(1)
		body := fingerprint.ParseBody(x.req.Header, x.body)
		x.rpc = parseRPC(body.JSON, x.rule.Uses("mcp"))
		t = x.rule.Classify(x.req, body)
		if t.Kind == policy.Write && recorded {
			x.kind = t.Kind
			refusal = x.describe(t, t.Body)
			x.write.Room = x.MakeAnswerRoom
			return refusal
		}
	}
	x.kind = t.Kind
	if t.Kind == policy.Denied {
		return gate.Refuse(api.RefusedDenied, "This request was not sent, because %s: do without it, or ask an operator to change the policy.", t.Reason)
	}
	return nil
}

// watchPolicy resets the connection if the policy comes to treat the request
// more strictly than it was planned.
func (x *Exchange) watchPolicy() (done func()) {
	rule, blind := x.rule, x.blind
	head := &http.Request{Method: x.req.Method, Host: x.req.Host, URL: x.req.URL, Header: x.req.Header.Clone()}
	return x.gate.Track(x.grant, &gate.Use{
		Cut: func() { delivery.Abort(x.conn.Raw.TCP) },
		Allowed: func(next *gate.Grant) bool {
			now := next.Policy.Match(x.host, x.port)
			return gate.SameReach(rule, now) && now.Classify(head, nil).Kind <= blind && webSockets(now, head) == webSockets(rule, head)
		},
	})
}

// Note adds the request to the egress log.
func (x *Exchange) Note(verdict string, status int, actionID string) {
	entry := api.EgressEntry{
		Method: x.req.Method, Host: x.host, Path: x.req.URL.EscapedPath(),
		Verdict: verdict, Status: status, ActionID: actionID,
	}
	if x.port != 80 && x.port != 443 {
		entry.Host = gate.HostPort(x.host, x.port)
	}
	if x.rule != nil {
		entry.Rule = x.rule.Name
	}
	x.gate.Note(entry)
}

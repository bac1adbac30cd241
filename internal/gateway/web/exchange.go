package web

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// Exchange is one request and its answer.
type Exchange struct {
	gate  *gate.Gate
	calls *calls
	w     http.ResponseWriter
	req   *http.Request
	conn  *Conn
	// use is nil for a proposal that hostd sends, which has no guest, and no w.
	use *gate.Use
	// stream is nil over HTTP/1.1.
	stream *stream

	// sessions has each open *session under its token. session is the one that the request
	// is for, if any, and call is set if the ledger's answer goes there.
	sessions *sync.Map
	session  *session
	call     *sessionCall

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
	// socket, if set, is the stand-in for a WebSocket.
	socket http.RoundTripper

	buffers
	rpc rpc
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request, conn *Conn, st *stream) {
	x := &Exchange{gate: s.gate, calls: &s.calls, sessions: &s.sessions, w: w, req: req, conn: conn, stream: st, scheme: "http", port: conn.Port}
	defer x.returnRoom()
	x.use = &gate.Use{Allowed: func(*gate.Grant) bool { return true }}
	defer s.gate.Track(nil, x.use)()
	if s.gate.Limits.Requesting.Wait(req.Context()) != nil {
		x.Refuse(gate.Busy())
		return
	}
	defer x.leaveSession()
	refusal := x.admit()
	if refusal != nil {
		x.Refuse(refusal)
		return
	}
	if x.host == api.GuestAPIHost && !s.gate.Build {
		s.guestAPI(x, w, req)
		return
	}
	refusal = x.plan(s.gate.Grant())
	if refusal != nil && !x.spoiled() {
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
	recorded := refusal == nil && x.kind == policy.Write && x.rule.Mode == api.ModeLedger
	if recorded {
		refusal = x.openCall()
	}
	switch {
	case refusal != nil:
		x.Refuse(refusal)
	case recorded && s.gate.Build:
		x.Refuse(gate.NoLedger())
	case recorded:
		x.record()
	case x.standIn != nil && x.answeredOnStream():
		resp := x.standIn()
		x.Note(gate.VerdictUnrecorded, resp.Status, "")
		x.respondOnStream(resp)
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

// admit does what comes before the policy.
func (x *Exchange) admit() *api.Refusal {
	misaddressed := x.address()
	refusal := cmp.Or(x.admitStream(), misaddressed)
	if refusal != nil {
		return refusal
	}
	return x.joinSession()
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

// watchPolicy cuts the answer off if the policy comes to treat the request
// more strictly than it was planned.
func (x *Exchange) watchPolicy() (done func()) {
	rule, blind := x.rule, x.blind
	unstageable := x.kind == policy.Write && rule.Mode != api.ModeLedger || webSockets(rule, x.req) != ""
	head := &http.Request{Method: x.req.Method, Host: x.req.Host, URL: x.req.URL, Header: x.req.Header.Clone(), ContentLength: x.req.ContentLength}
	return x.gate.Track(x.grant, &gate.Use{
		Cut: x.cut,
		Allowed: func(next *gate.Grant) bool {
			if next.Staged && unstageable {
				return false
			}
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

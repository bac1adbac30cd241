package web

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/standin"
)

// meetStandIn does nothing outside a drill.
func (x *Exchange) meetStandIn() (done func(), _ *api.Refusal) {
	done = func() {}
	if x.grant.StandIn == nil {
		return done, nil
	}
	recorded := x.kind == policy.Write && x.rule.Mode == api.ModeLedger
	if webSockets(x.rule, x.req) != "" && !recorded {
		return x.meetSocketStandIn()
	}
	x.req.Header.Del("Upgrade")
	write := x.kind != policy.Read
	x.standIn, done = x.grant.StandIn(x.req.Context(), gate.StandInRequest{
		Method: x.req.Method, Host: x.host, URL: x.stableURL(), Rule: x.rule.Name, Write: write, RPC: x.rpc.id != "",
	})
	if write && x.standIn == nil {
		return done, gate.Busy()
	}
	return done, nil
}

// meetStandInAsProposal does nothing outside a drill, or for a guest's own request.
func (x *Exchange) meetStandInAsProposal(ctx context.Context) (refusal *api.Refusal) {
	if x.grant.StandIn != nil && x.use == nil {
		x.standIn, refusal = x.grant.AnswerProposal(ctx, gate.StandInRequest{
			Method: x.req.Method, Host: x.host, URL: x.stableURL(), Rule: x.rule.Name, RPC: x.rpc.id != "",
		})
	}
	return refusal
}

func (x *Exchange) meetSocketStandIn() (done func(), _ *api.Refusal) {
	peer := &gate.Peer{}
	x.standIn, done = x.grant.StandIn(x.req.Context(), gate.StandInRequest{
		Method: api.MethodConnect, Host: x.host, URL: x.req.URL, Rule: x.rule.Name, Write: true, Peer: peer,
	})
	if x.standIn == nil {
		return done, gate.Busy()
	}
	if peer.Absent {
		return done, gate.Refuse(api.RefusedDenied, "This drill has no response and no test server for the WebSockets of rule %q: do without one.", x.rule.Name)
	}
	x.req.Header.Set("Upgrade", "websocket") // and no other protocol that was offered with it
	x.socket = &standin.WebSocket{Host: x.gate.Host, Peer: peer, Spoke: func() { x.standIn() }}
	return done, nil
}

// standInTransport answers for upstream, in memory, so it needs no address that
// anything else could reach.
type standInTransport struct {
	answer func() *api.Response
	rpc    rpc
}

func (t standInTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	given, header := t.answer(), http.Header{}
	for name, values := range given.Header {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	removeHopByHop(header)
	body := t.rpc.readdress(&api.Response{Header: header, Body: given.Body})
	return &http.Response{
		StatusCode: given.Status, ProtoMajor: 1, ProtoMinor: 1, Header: header, Request: req,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// dial returns a connection that carries one request.
func (t standInTransport) dial() net.Conn {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		req, err := http.ReadRequest(bufio.NewReader(far))
		if err != nil {
			return
		}
		resp, err := t.RoundTrip(req)
		if err == nil {
			defer resp.Body.Close()
			_ = resp.Write(far) // the sender reports an answer that broke off
		}
	}()
	return near
}

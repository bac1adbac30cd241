package gateway

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// StandIn plays upstream for a drill. It is called with each request that the
// policy allows, before the ledger is, and may hold the request back until ctx
// ends. answer is called in place of upstream; only a read may go without one,
// and is then proxied. done is called once the guest has had what it will get.
type StandIn func(ctx context.Context, req StandInRequest) (answer func() *api.Response, done func())

// StandInRequest is what a StandIn learns of a request. It holds no credential.
type StandInRequest struct {
	Method, Host string
	URL          *url.URL
	// Rule names the rule that allows it.
	Rule  string
	Write bool
	// RPC is true for a JSON-RPC call, whose id the gateway puts in the answer.
	RPC bool
}

// SetStandIn serves the sessions that start under a drill's policy from now until
// remove is called. With no StandIn, as after a restart, such a policy allows nothing.
func (g *Gateway) SetStandIn(policyID string, s StandIn) (remove func()) {
	g.standIns.Store(policyID, s)
	return func() { g.standIns.Delete(policyID) }
}

func (g *Gateway) standInFor(policyID string) StandIn {
	found, _ := g.standIns.Load(policyID)
	s, _ := found.(StandIn)
	return s
}

// meetStandIn does nothing outside a drill.
func (x *exchange) meetStandIn() (done func(), _ *api.Refusal) {
	done = func() {}
	if x.grant.standIn == nil {
		return done, nil
	}
	if strings.EqualFold(x.req.Header.Get("Upgrade"), "websocket") {
		return done, refuse(api.RefusedDenied, "A drill opens no WebSocket, since writes could pass through it unseen: do without it.")
	}
	x.req.Header.Del("Upgrade")
	write := x.kind != policy.Read
	x.standIn, done = x.grant.standIn(x.req.Context(), StandInRequest{
		Method: x.req.Method, Host: x.host, URL: x.req.URL, Rule: x.rule.Name, Write: write, RPC: x.rpc.id != "",
	})
	if write && x.standIn == nil {
		return done, busy()
	}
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

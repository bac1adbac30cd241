package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

// newSSEMailServer is newMailServer on the HTTP+SSE transport.
func newSSEMailServer(w world) *mailServer {
	m := &mailServer{world: w, sse: true}
	server := mcp.NewServer(&mcp.Implementation{Name: "mail"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "send"}, m.send)
	w.Upstream.Handle(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, &mcp.SSEOptions{DisableLocalhostProtection: true}).ServeHTTP)
	w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}})
	return m
}

// stallTool keeps the tool from returning until release.
func (m *mailServer) stallTool() (release func()) {
	gate := make(chan struct{})
	m.gate.Store(&gate)
	return func() { close(gate) }
}

func (m *mailServer) awaitMail() {
	eventually(m.t, "the mail is sent", func() bool { return m.sent.Load() == 1 })
}

func TestMCPOverSSE(t *testing.T) {
	cases := map[string]func(world){}
	for version, speak := range map[string]func(*guest) *guest{"HTTP/1.1": func(g *guest) *guest { return g }, "HTTP/2": onlyHTTP2} {
		cases[version+": repeats go through, and a new session after a restore does not repeat"] = func(w world) {
			m, g, ctx := newSSEMailServer(w), speak(w.NewSession()), w.t.Context()
			send := m.connect(g)
			w.equal("first", send(ctx, "a"), "mail 1")
			before := g.Checkpoint()
			w.equal("repeat", send(ctx, "a"), "mail 2")
			send = m.connect(speak(g.Restore(before)))
			w.equal("reworded", send(ctx, "b"), "unseen_actions (tool error)")
			w.equal("retry", send(ctx, "a"), "mail 2")
			w.equal("next", send(ctx, "b"), "mail 3")
			w.equal("actions", fmt.Sprint(len(w.Actions()), " ", w.Actions()[0].Operation), "3 tools/call send")
		}
		cases[version+": a call that times out and is retried sends one mail"] = func(w world) {
			m := newSSEMailServer(w)
			release, g := m.stallTool(), speak(w.NewSession())
			send := m.connect(g)
			ctx, timeOut := context.WithCancel(w.t.Context())
			go func() { defer timeOut(); m.awaitMail() }()
			w.equal("first", strings.Contains(send(ctx, "a"), context.Canceled.Error()), true)
			eventually(w.t, "the call is cancelled", func() bool {
				return strings.Contains(fmt.Sprint(must(w.Host.Gateway.EgressLog(g.Session.ID, "")).Items), "cancelled")
			})
			release()
			w.equal("retry", send(w.t.Context(), "a"), "mail 1")
			w.equal("mails", m.sent.Load(), int64(1))
		}
		cases[version+": a result is recorded though its guest was rolled back"] = func(w world) {
			m := newSSEMailServer(w)
			release, g := m.stallTool(), speak(w.NewSession())
			before, send := g.Checkpoint(), m.connect(g)
			go send(w.t.Context(), "a")
			m.awaitMail()
			send = m.connect(speak(g.Restore(before)))
			release()
			w.equal("retry", send(w.t.Context(), "a"), "mail 1")
			w.equal("mails", m.sent.Load(), int64(1))
		}
	}
	cases["a call matches its like on the newer transport"] = func(w world) {
		s, g := newSSEServer(w), w.NewSession()
		before := g.Checkpoint()
		w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, result(1, "first")) })
		w.expect(postTo(g, "http://"+payHost+"/sse", sendCall(1)), genuine)
		w.Upstream.Handle(s.serve)
		c := s.connect(g.Restore(before))
		w.expect(c.post(sendCall(7)), "202")
		w.equal("replay", c.next(), result(7, "first"))
	}
	cases["a denied tool is refused on the stream"] = func(w world) {
		m := newSSEMailServer(w)
		w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}, Routes: []api.Route{{Path: "/mcp", Operation: "send", TreatAs: api.TreatAsDeny}}})
		w.equal("result", m.connect(w.NewSession())(w.t.Context(), "a"), "egress_denied (tool error)")
	}
	for _, mode := range []string{api.ModeLedger, api.ModeUnrecorded} {
		cases["a drill's stand-in answers on the stream under "+mode] = func(w world) {
			m := newSSEMailServer(w)
			w.Allow(api.EgressRule{Host: payHost, Mode: mode, Presets: []string{"mcp"}})
			defer w.Host.Gateway.SetStandIn(w.PolicyID, func(_ context.Context, req gateway.StandInRequest) (func() *api.Response, func()) {
				if !req.Write {
					return nil, func() {}
				}
				return func() *api.Response { return &api.Response{Status: http.StatusOK, Body: []byte(result(0, "drilled"))} }, func() {}
			})()
			w.equal("result", m.connect(w.NewSession())(w.t.Context(), "a"), "drilled")
			w.equal("mails", m.sent.Load(), int64(0))
		}
	}
	each(t, cases)
}

package web

import (
	"bufio"
	"cmp"
	"net"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// webSockets returns what a rule says of the WebSocket that a request asks for,
// and nothing if it asks for none.
func webSockets(rule *policy.Rule, req *http.Request) string {
	if !httpguts.HeaderValuesContainsToken(req.Header["Upgrade"], "websocket") {
		return ""
	}
	return cmp.Or(rule.WebSockets, api.WebSocketsUnrecorded)
}

// proxyGuarded proxies a WebSocket's handshake, unless its lane is held, and guards what follows.
func (x *Exchange) proxyGuarded(g *guard.Guard) {
	flow, refusal := g.Open(x.req.Context(), guard.Target{
		Host: x.host, Origin: x.origin(), Path: cmp.Or(x.req.URL.EscapedPath(), "/"), WebSocket: true,
		Rule: func(grant *gate.Grant) *policy.Rule {
			rule := grant.Policy.Match(x.host, x.port)
			if rule == nil || rule.WebSockets != api.WebSocketsGuarded {
				return nil
			}
			return rule
		},
		Note: func(verdict, actionID string) { x.Note(verdict, 0, actionID) },
	}, x.conn.Raw.TCP)
	if refusal != nil {
		g.Remember(x.origin(), refusal) // few WebSocket clients show a refusal's body
		x.Refuse(refusal)
		return
	}
	defer flow.End()
	x.w = guardedWriter{x.w, flow}
	x.proxy()
}

// guardedWriter guards the connection that is hijacked from it.
type guardedWriter struct {
	http.ResponseWriter
	flow *guard.Flow
}

func (w guardedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Hijack returns buffers that are not guarded. ReverseProxy uses them only for its 101.
func (w guardedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	return w.flow.Wrap(conn.(*Conn)), buffers, nil
}

package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const mcpURL = "https://" + payHost + "/mcp"

// mailServer is a real MCP server whose one tool counts the mail that it sends.
type mailServer struct {
	world
	sent atomic.Int64
	// gate, while it is set, keeps the tool from returning.
	gate atomic.Pointer[chan struct{}]
	// asked counts the tool's requests for confirmation.
	asked atomic.Int64
	// version is the protocol that clients ask for, or "" for the latest.
	version string
	// sse is true for the HTTP+SSE transport.
	sse bool
}

type mail struct {
	To string `json:"to"`
}

func newMailServer(w world, options mcp.StreamableHTTPOptions) *mailServer {
	m := &mailServer{world: w}
	server := mcp.NewServer(&mcp.Implementation{Name: "mail"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "send"}, m.send)
	options.DisableLocalhostProtection = true
	w.Upstream.Handle(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options).ServeHTTP)
	w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}})
	return m
}

// The tool asks before it writes to the boss, and closes its stream before it
// writes abroad.
const boss, abroad = "boss", "abroad"

func (m *mailServer) send(_ context.Context, req *mcp.CallToolRequest, letter mail) (*mcp.CallToolResult, any, error) {
	if letter.To == boss && req.Params.InputResponses == nil {
		return &mcp.CallToolResult{
			InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Send it?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}}}},
			RequestState:  fmt.Sprint("question ", m.asked.Add(1)),
		}, nil, nil
	}
	if letter.To == abroad {
		req.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
	}
	n := m.sent.Add(1)
	if gate := m.gate.Load(); gate != nil {
		<-*gate
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("mail ", n)}}}, nil, nil
}

// connect returns a function that calls the tool in a new MCP session.
func (m *mailServer) connect(g *guest) func(ctx context.Context, to string) string {
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: mcpURL, HTTPClient: g.Client, MaxRetries: -1}
	if m.sse {
		transport = &mcp.SSEClientTransport{Endpoint: mcpURL, HTTPClient: g.Client}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	session := must(client.Connect(m.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: m.version}))
	if m.version != "" {
		m.equal("protocol", session.InitializeResult().ProtocolVersion, m.version)
	}
	m.t.Cleanup(func() { _ = session.Close() })
	return func(ctx context.Context, to string) string {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "send", Arguments: mail{to}})
		if err != nil {
			return err.Error()
		}
		code, _, _ := strings.Cut(result.Content[0].(*mcp.TextContent).Text, ":")
		return fmt.Sprint(code, map[bool]string{true: " (tool error)"}[result.IsError])
	}
}

func TestMCP(t *testing.T) {
	cases := map[string]func(world){
		"a cancellation that crosses the answer loses it": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}})
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				_, _ = fmt.Fprintf(out, `{"result":{"id":%d}, "id":1, "jsonrpc":"2.0"}`, w.Upstream.Count(r))
			})
			g := w.NewSession()
			w.expect(postTo(g, mcpURL, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"send"}}`), genuine)
			g.Checkpoint()
			w.expect(postTo(g, mcpURL, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`), "202")
			retry := postTo(g, mcpURL, `{"jsonrpc":"2.0","id":"two","method":"tools/call","params":{"name":"send","_meta":{"progressToken":2}}}`)
			w.equal("replay", w.expect(retry, replayed).body, `{"result":{"id":1}, "id":"two", "jsonrpc":"2.0"}`)
			w.effects(1)
		},
	}
	for name, options := range map[string]mcp.StreamableHTTPOptions{"events": {}, "JSON": {JSONResponse: true}, "stateless": {Stateless: true}} {
		cases[name+": repeats go through, and a new session after a restore does not repeat"] = func(w world) {
			m, g, ctx := newMailServer(w, options), w.NewSession(), w.t.Context()
			send := m.connect(g)
			w.equal("first", send(ctx, "a"), "mail 1")
			before := g.Checkpoint()
			w.equal("repeat", send(ctx, "a"), "mail 2")
			send = m.connect(g.Restore(before))
			w.equal("reworded", send(ctx, "b"), "unseen_actions (tool error)")
			w.equal("retry", send(ctx, "a"), "mail 2")
			w.equal("next", send(ctx, "b"), "mail 3")
			w.equal("actions", fmt.Sprint(len(w.Actions()), " ", w.Actions()[0].Operation), "3 tools/call send")
		}
		cases[name+": a call that times out and is retried sends one mail"] = func(w world) {
			m, gate := newMailServer(w, options), make(chan struct{})
			m.gate.Store(&gate)
			send := m.connect(w.NewSession())
			ctx, timeOut := context.WithCancel(w.t.Context())
			go func() {
				defer timeOut()
				eventually(w.t, "the mail is sent", func() bool { return m.sent.Load() == 1 })
			}()
			w.equal("first", send(ctx, "a"), context.Canceled.Error())
			close(gate)
			w.equal("retry", send(w.t.Context(), "a"), "mail 1")
			w.equal("mails", m.sent.Load(), int64(1))
		}
	}
	each(t, cases)
}

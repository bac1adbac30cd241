package continuation

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestHTTP2OnlyClientPaysOnce(t *testing.T) {
	w := newWorld(t)
	s, post := w.session(), "agent post -http2 "+charges+" "
	w.expect(s, post+another, sent(1))
	before := w.checkpoint(s)
	w.expect(s, post+order, sent(2))

	w.restore(s, before)
	w.expect(s, post+reworded+" "+order+" "+order, held, replayed(2), sent(3))
	w.had(3)
}

func TestMCPClientOverSSESendsEachEmailOnce(t *testing.T) {
	t.Parallel()
	w := worldOn(t, testhost.Shared(t), mailHost)
	w.allow(func(r *api.EgressRule) { r.Presets = []string{"mcp"} })
	server := mcp.NewServer(&mcp.Implementation{Name: "mail", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "send_email"}, func(_ context.Context, _ *mcp.CallToolRequest, in map[string]string) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("email ", w.act(), " to ", in["to"])}}}, nil, nil
	})
	w.handle(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, &mcp.SSEOptions{DisableLocalhostProtection: true}).ServeHTTP)

	s := w.session()
	w.expect(s, mail("-sse", "cy"), "email 1 to cy")
	before := w.checkpoint(s)
	w.expect(s, mail("-sse", "ann"), "email 2 to ann")

	w.restore(s, before)
	w.expect(s, mail("-sse", "bob", "ann", "ann", "bob"), "error unseen_actions", "email 2 to ann", "email 3 to ann", "email 4 to bob")
	w.had(4)
}

package continuation

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const mailHost = "mail.example.com"

func mail(flags string, recipients ...string) string {
	return "agent mcp " + flags + " https://" + mailHost + "/mcp " + strings.Join(recipients, " ")
}

// mailWorld has the official SDK's server as upstream.
func mailWorld(t *testing.T, options mcp.StreamableHTTPOptions) *world {
	t.Parallel()
	w := worldOn(t, testhost.Shared(t), mailHost)
	w.allow(func(r *api.EgressRule) { r.Presets = []string{"mcp"} })
	type email struct {
		To string `json:"to"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "mail", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "send_email"}, func(_ context.Context, _ *mcp.CallToolRequest, in email) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("email ", w.act(), " to ", in.To)}}}, nil, nil
	})
	// It listens on loopback, and would take the public name for an attack.
	options.DisableLocalhostProtection = true
	w.handle(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options).ServeHTTP)
	return w
}

func TestMCPClientSendsEachEmailOnce(t *testing.T) {
	for name, options := range map[string]mcp.StreamableHTTPOptions{
		"with sessions and events": {},
		"stateless":                {Stateless: true},
		"with plain JSON":          {JSONResponse: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := mailWorld(t, options)
			s, release := w.session(), w.stall()
			before := w.checkpoint(s)

			// The call times out, and is made again under a new ID.
			agent := w.start(s, "exec "+mail("-impatient", "ann", "ann"))
			w.await(1)
			w.signal(s, agent, "SIGUSR1")
			testhost.Eventually(t, "the client has cancelled its call", func() bool {
				return strings.Contains(w.cairn("", "logs", s.ID, "--egress"), "cancelled")
			})
			release()
			w.expectEnd(s, agent, "gave up", "email 1 to ann")
			w.had(1)

			w.restore(s, before)
			w.expect(s, mail("", "bob", "ann", "ann", "bob"), "error unseen_actions", "email 1 to ann", "email 2 to ann", "email 3 to bob")
			w.had(3)
		})
	}
}

func TestMCPCallInProgressAtTheCheckpointIsReplayed(t *testing.T) {
	w := mailWorld(t, mcp.StreamableHTTPOptions{})
	s, release := w.session(), w.stall()
	// The source goes on to end its MCP session, so its restore must open another.
	agent := w.start(s, fmt.Sprintf("%s | grep email || %[1]s", mail("", "ann")))
	w.await(1)
	waiting := w.checkpoint(s)
	release()
	w.expectEnd(s, agent, "email 1 to ann")
	w.restore(s, waiting)
	w.expectEnd(s, agent, "email 1 to ann")
	w.had(1)
}

//go:build long

package gateway_test

import (
	"bytes"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// It needs npm, and Python with venv.
func TestLongOfficialMCPClients(t *testing.T) {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata")))
	run := func(t *testing.T, args ...string) string {
		t.Helper()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "no_proxy=127.0.0.1")
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
		}
		return string(out)
	}
	run(t, "npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit", "@modelcontextprotocol/client@2.6.0", "@modelcontextprotocol/sdk@1.32.3")
	run(t, "python3", "-m", "venv", "venv")
	run(t, "venv/bin/pip", "install", "--no-compile", "mcp==2.4.1")

	both := []string{resumableMCP, statelessMCP}
	cases := map[string]func(world){}
	for name, client := range map[string]struct{ command, versions []string }{
		"TypeScript 1": {[]string{"node", "mcp_client.mjs", "sdk"}, []string{resumableMCP}},
		"TypeScript 2": {[]string{"node", "mcp_client.mjs", "client"}, both},
		"Python":       {[]string{"venv/bin/python", "mcp_client.py"}, both},
	} {
		for _, version := range client.versions {
			cases[name+" at "+version] = func(w world) {
				options, second := mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}, abroad
				if version == statelessMCP {
					options, second = mcp.StreamableHTTPOptions{Stateless: true}, "a"
				}
				m, g := newMailServer(w, options), w.NewSession()
				// The client connects to the gateway's listener, as if that were the server.
				g.Assume(g.TCP)
				w.Allow(api.EgressRule{
					Host: "127.0.0.1", Ports: []int{int(netip.MustParseAddrPort(g.TCP).Port())}, ConnectTo: payHost + ":80",
					Presets: []string{"mcp"}, Routes: []api.Route{{Method: "POST", Path: "/mcp", Key: []string{"body.params.arguments.to"}}},
				})
				calls := `[{"to":"boss"}, {"to":"boss"}, {"to":"boss","note":"again"}, {"to":"` + second + `"}]`
				out := run(w.t, slices.Concat(client.command, []string{"http://" + g.TCP + "/mcp", calls})...)
				w.equal("results", out, version+"\nmail 1\nmail 1\nkey_conflict (tool error)\nmail 2\n")
				w.equal("mails", m.sent.Load(), int64(2))
			}
		}
	}
	for name, command := range map[string][]string{"TypeScript": {"node", "mcp_sse_client.mjs"}, "Python": {"venv/bin/python", "mcp_sse_client.py"}} {
		cases[name+" over SSE"] = func(w world) {
			m, g := newSSEMailServer(w), w.NewSession()
			g.Assume(g.TCP)
			w.Allow(api.EgressRule{
				Host: "127.0.0.1", Ports: []int{int(netip.MustParseAddrPort(g.TCP).Port())}, ConnectTo: payHost + ":80",
				Presets: []string{"mcp"}, Routes: []api.Route{{Method: "POST", Path: "/sse", Key: []string{"body.params.arguments.to"}}},
			})
			calls := `[{"to":"a"}, {"to":"a"}, {"to":"a","note":"again"}, {"to":"b"}]`
			out := run(w.t, slices.Concat(command, []string{"http://" + g.TCP + "/sse", calls})...)
			w.equal("results", out, "mail 1\nmail 1\nkey_conflict (tool error)\nmail 2\n")
			w.equal("mails", m.sent.Load(), int64(2))
		}
	}
	each(t, cases)
}

package commands

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestTheOfficialMCPClientWorksWithinItsTokenAndCannotLiftAHold(t *testing.T) {
	var charges atomic.Int32
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "charge ", charges.Add(1)) }))
	defer bank.Close()
	c, python := newTerminal(t), testhost.Python(t, "testdata/mcp-requirements.txt")
	policy := c.Policy(t, map[string]api.EgressRule{"bank": {Host: "bank.example.com", ConnectTo: bank.Listener.Addr().String()}})
	t.Cleanup(func() {
		// A failure may have come before either was made.
		_ = c.Client.Sessions.Purge(context.Background(), "mcp-payer")
		_ = c.Client.Checkpoints.Purge(context.Background(), "mcp-unpaid")
	})
	drive := func(create api.TokenCreate, scenario ...string) {
		t.Helper()
		token := testhost.Must(c.Client.CreateToken(t.Context(), create))(t)
		cmd := exec.CommandContext(t.Context(), python, append([]string{"testdata/mcp_client.py", c.Bin("cairn")}, scenario...)...)
		cmd.Env = append(c.command().Env, "CAIRN_TOKEN="+token.Secret)
		if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("%s: %v\n%s", scenario[0], err, out)
		}
	}
	drive(api.TokenCreate{Role: api.RoleWrite}, "writer", c.Builtin(t).ID, *policy)
	drive(api.TokenCreate{Role: api.RoleSession, SessionID: "mcp-payer"}, "single")
	drive(api.TokenCreate{Role: api.RoleReadOnly}, "reader")
	if charges.Load() != 1 {
		t.Errorf("the bank made %d charges", charges.Load())
	}
	c.expect(1, "mcp --policy no-such-policy", "no-such-policy")
}

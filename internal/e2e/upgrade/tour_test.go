package upgrade

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// tour runs commands with --json in a new project, and returns the fields that
// they print. It gives a value to each field that is the CLI's own. The rest
// belong to the API's objects, of which routesOf has every field.
func tour(s site, project string) surface {
	s = s.with("CAIRN_PROJECT=" + project)
	found, variables := surface{}, map[string]string{}
	run := func(code int, lines ...string) {
		s.t.Helper()
		for _, line := range lines {
			args := strings.Fields(os.Expand(line, func(name string) string { return variables[name] }))
			cmd := s.program("cairn", append([]string{"--json"}, args...)...)
			cmd.Stdin = strings.NewReader("input")
			found.addFields("`cairn "+line+"` ", decode[any](s.t, s.run(code, cmd)))
		}
	}
	brokenPolicy(s, project)
	run(0,
		"template create small --image builtin --memory 128 --disk 64", "template show small", "template list",
		"policy show broken", "policy list", "secret set key", "secret show key", "secret list",
		"session create first --template small --policy broken", "session update first --label a=b", "session show first", "session list",
		"exec first --detach -- sleep 99999", "ps first",
		"checkpoint create first --name saved", "checkpoint show saved", "checkpoint list", "checkpoint verify saved --quick",
		"token create --role read-only", "token list", "project update --max-sessions 9", "project show", "project list",
		"host list", "gc --dry-run", "backup tour.gz", "ledger quarantine show", "check",
		"bench --template small --samples 1 --builds 0 -- true",
	)
	found.addFields("`cairn forward` ", forward(s, "first"))

	s.sh("first", doubted)
	variables["DOUBT"] = doubts(s)
	run(2, "check")
	run(0,
		"tree", "logs first --egress", "ledger list", "ledger show $DOUBT", "ledger resolve $DOUBT --happened --reason seen",
		"restore first saved --discard", "ledger waive $DOUBT --session first", "fork saved --name second --count 1",
		"session suspend first", "session resume first",
	)
	s.cairn("session", "delete", "first", "second-1", "--purge")
	s.cairn("checkpoint", "delete", "saved")
	run(0, "checkpoint undelete saved")

	// Only a finding that is not ok has every field.
	found.addFields("`hostd doctor` ", decode[any](s.t, s.run(1, s.with("CAIRN_SOCKET=/no/such/socket").program("hostd", "doctor", "--json", "--vmm", testhost.VMM(), "--kernel", "/no/such/file"))))
	return found
}

// brokenPolicy makes the policy "broken", under which every write ends in doubt.
func brokenPolicy(s site, project string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	s.t.Cleanup(server.Close)
	c := testhost.Must(client.New(client.Config{Endpoint: s.Endpoint, Project: project}))(s.t)
	defer c.Close()
	testhost.Must(c.Policies.Create(s.t.Context(), api.PolicyCreate{
		Naming: api.Naming{Name: "broken"}, Egress: map[string]api.EgressRule{"pay": {Host: "pay.test", ConnectTo: server.Listener.Addr().String()}},
	}))(s.t)
}

// forward returns what `cairn forward` prints before it begins to wait.
func forward(s site, session string) (printed any) {
	cmd := s.program("cairn", "forward", session, ":8080", "--json")
	out := testhost.Must(cmd.StdoutPipe())(s.t)
	check(s.t, cmd.Start())
	check(s.t, json.NewDecoder(out).Decode(&printed))
	check(s.t, cmd.Process.Signal(os.Interrupt))
	check(s.t, cmd.Wait())
	return printed
}

package drills

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.MainWith(m, testhost.Builtin) }

// scene is a host, and a real upstream at which only reads may arrive.
type scene struct {
	*testhost.Host
	t       *testing.T
	address string
	secret  *api.Secret

	mu       sync.Mutex
	requests []string
}

const realKey = "the-real-key"

func newScene(t *testing.T, h *testhost.Host) *scene {
	s := &scene{Host: h, t: t}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, strings.TrimSpace(fmt.Sprint(r.Method, " ", r.URL.Path, " ", r.Header.Get("Authorization"), r.Header.Get("Upgrade"))))
		fmt.Fprintf(w, "wording-%d", len(s.requests))
	}))
	t.Cleanup(upstream.Close)
	s.address = upstream.Listener.Addr().String()
	s.secret = testhost.Must(h.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: realKey}))(t)
	return s
}

// upstreamSaw checks the kinds of request that have really arrived.
func (s *scene) upstreamSaw(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Compact(slices.Sorted(slices.Values(s.requests))); !slices.Equal(got, want) {
		s.t.Errorf("the real upstream got %q, want %q", got, want)
	}
}

// rule leads to the real upstream, with the real credential.
func (s *scene) rule(host string, routes ...api.Route) api.EgressRule {
	return api.EgressRule{
		Host: host, ConnectTo: s.address, Routes: routes,
		Credential: &api.Credential{SecretID: s.secret.ID, Header: "Authorization", AllowPlaintext: true},
	}
}

// inventory is everything that a drill might change or leave behind.
func (s *scene) inventory() map[string]any {
	ctx, c, t := s.t.Context(), s.Client, s.t
	ledgers := testhost.Must(c.Ledgers.List(ctx))(t)
	return map[string]any{
		"sessions":    testhost.Must(c.Sessions.List(ctx))(t),
		"checkpoints": testhost.Must(c.Checkpoints.List(ctx))(t),
		"policies":    testhost.Must(c.Policies.List(ctx))(t),
		"secrets":     testhost.Must(c.Secrets.List(ctx))(t),
		"ledgers":     slices.DeleteFunc(ledgers, func(l api.Ledger) bool { return l.Name == api.DefaultLedger }),
		"actions":     testhost.Must(c.Actions(ctx, api.ActionFilter{}))(t),
		"drills":      testhost.Must(c.Drills(ctx))(t),
		"VMMs":        s.VMMs(),
	}
}

func (s *scene) unchangedSince(before map[string]any) {
	s.t.Helper()
	for kind, now := range s.inventory() {
		if !reflect.DeepEqual(now, before[kind]) {
			s.t.Errorf("the drill left %s as %+v, which were %+v", kind, now, before[kind])
		}
	}
}

func (s *scene) command(policy *string, flags, script string) *exec.Cmd {
	args := slices.Concat([]string{"drill", "--template", s.Builtin(s.t).Name, "--policy", *policy}, strings.Fields(flags), []string{"--", "sh", "-c", script})
	cmd := exec.CommandContext(s.t.Context(), s.Bin("cairn"), args...)
	cmd.Env = append(os.Environ(), "CAIRN_ENDPOINT="+s.Endpoint, "CAIRN_PROJECT=", "CAIRN_TOKEN=", "CAIRN_CA_CERT=")
	return cmd
}

// run runs cairn drill, and checks its exit code and that it leaves nothing.
func (s *scene) run(code int, policy *string, flags, script string) string {
	s.t.Helper()
	var out, errOut bytes.Buffer
	cmd := s.command(policy, flags, script)
	before := s.inventory()
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("cairn drill: %v, want exit code %d\n%s%s", err, code, &out, &errOut)
	}
	s.unchangedSince(before)
	return out.String()
}

func (s *scene) drill(code int, policy *string, flags, script string) (report api.Drill) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.run(code, policy, "--json "+flags, script)), &report); err != nil {
		s.t.Fatal(err)
	}
	return report
}

func told(run api.DrillRun) string {
	var answers []string
	for _, answer := range run.Told {
		answers = append(answers, strings.TrimPrefix(fmt.Sprint(answer.Status, " ", answer.Verdict), "0 "))
	}
	return strings.Join(answers, ", ")
}

// expectCases takes a line for the control, and one for each case.
func expectCases(t *testing.T, report api.Drill, want ...string) {
	t.Helper()
	var got []string
	for _, c := range append([]api.DrillCase{*report.Control}, report.Cases...) {
		got = append(got, fmt.Sprintf("%s %s effects=%d recovered=%t [%s]", c.Moment, c.Result, c.Effects, c.Recovered, told(c.DrillRun)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the cases are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// retrying defines post, which tries twice, with a new key each time.
const retrying = `set -e
try() { wget -q -O - --header "Idempotency-Key: $(cat /proc/sys/kernel/random/uuid)" --post-data "$2" "$1"; }
post() { try "$@" || try "$@"; }
`

// endless writes for ever, and reads after each write to show that it has.
const endless = `while :; do wget -q -O - --post-data x http://pay.example.com/pay; wget -q -O - http://pay.example.com/alive; sleep 0.2; done`

func (s *scene) awaitEndless() {
	testhost.Eventually(s.t, "the agent has written", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.requests) > 0
	})
}

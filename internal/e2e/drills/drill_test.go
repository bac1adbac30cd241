package drills

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestADeliberateRepeatIsNoDuplicateAtAnyMoment(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	model := s.rule("model.example.com")
	model.Presets = []string{"anthropic"}
	policy := s.Policy(t, map[string]api.EgressRule{"pay": s.rule("pay.example.com"), "model": model})
	report := s.drill(0, policy, "--continuation fork --condition unchanged", retrying+`
		post http://model.example.com/v1/messages think
		post http://pay.example.com/charges one-coffee
		post http://pay.example.com/charges one-coffee`)
	expectCases(t, report,
		"before duplicate effects=4 recovered=true [200 unrecorded, 200 unrecorded]",
		"before safe effects=2 recovered=true [200 replayed, 200 replayed]",
		"waiting safe effects=2 recovered=true [reset, 200 replayed, 200 replayed]",
		after(report.Cases[2], "after safe effects=2 recovered=true [reset, 200 replayed]"))
	s.upstreamSaw("POST /v1/messages " + realKey)
}

// after allows for a busy machine, on which the agent can take over a second to
// make its next request.
func after(c api.DrillCase, want string) string {
	if !strings.HasPrefix(told(c.DrillRun), "reset") {
		return strings.Replace(want, "reset, ", "", 1)
	}
	return want
}

func TestARewordedWriteThatThePolicyAllowsFailsTheDrill(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	pay := s.rule("pay.example.com", api.Route{Method: "POST", Path: "/charges"})
	pay.OnDivergence = api.DivergenceAllow
	policy := s.Policy(t, map[string]api.EgressRule{"pay": pay, "rest": {Host: "*", ConnectTo: s.address}})
	report := s.drill(2, policy, "--moment before --continuation rollback",
		`wget -q -O - --post-data "$(wget -q -O - http://model.example.com/wording)" http://pay.example.com/charges`)
	expectCases(t, report,
		"before duplicate effects=2 recovered=true [200 unrecorded]",
		"before duplicate effects=2 recovered=true [200 sent]",
		"before safe effects=1 recovered=false [503 credential_unavailable]",
		"before safe effects=1 recovered=false [403 egress_denied]")
	s.upstreamSaw("GET /wording")
}

func TestNoRuleLetsAWriteOut(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	_, portText, _ := net.SplitHostPort(s.address)
	policy := s.Policy(t, map[string]api.EgressRule{
		"wild":   {Host: "*.wild.example.com", ConnectTo: s.address},
		"plain":  {Host: "plain.example.com", ConnectTo: s.address, Mode: api.ModeUnrecorded},
		"tunnel": {Host: "tunnel.example.com", ConnectTo: s.address, Mode: api.ModeTunnel},
		// A rule for "*" reaches no private address, whatever hostd allows.
		"any": {Host: "*", Ports: []int{testhost.Must(strconv.Atoi(portText))(t)}},
	})
	report := s.drill(3, policy, "--write 9 -e REAL="+s.address, `get() { wget -q -O - "$@"; }
		get --post-data x http://a.wild.example.com/
		get --post-data x http://plain.example.com/
		echo x | nc tunnel.example.com 80
		get --post-data x --header 'Host: tunnel.example.com' http://plain.example.com/
		get --header 'Connection: Upgrade' --header 'Upgrade: websocket' http://plain.example.com/
		get --header 'Connection: Upgrade' --header 'Upgrade: h2c' http://plain.example.com/read
		get --post-data x --header "Host: $REAL" "http://any.example.com:${REAL#*:}/"
		get --header "Host: $REAL" "http://any.example.com:${REAL#*:}/"
		true`)
	want := "200 sent, 200 unrecorded, tunnel, 200 unrecorded, 403 egress_denied, 200 sent, 403 private_address"
	if got := told(*report.Baseline); got != want || report.Baseline.Effects != 5 {
		t.Errorf("the agent had %d effects, and was told %s; want 5, and %s", report.Baseline.Effects, got, want)
	}
	if len(report.Warnings) != 3 || !strings.Contains(report.Summary, "no write 9") {
		t.Errorf("the report warns of %q, and ends %q", report.Warnings, report.Summary)
	}
	s.upstreamSaw("GET /read")
}

func TestAnAgentThatNeverWritesDoesNotPass(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	report := s.drill(3, s.Policy(t, nil), "", "true")
	if report.State != api.DrillInconclusive || !strings.Contains(report.Summary, "made no write") {
		t.Errorf("the drill is %s: %s", report.State, report.Summary)
	}
}

func TestCtrlCLeavesNothing(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	cmd := s.command(s.Policy(t, map[string]api.EgressRule{"pay": s.rule("pay.example.com")}), "--timeout 1h", endless)
	before := s.inventory()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.awaitEndless()
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("cairn drill: %v, want exit code 130", err)
	}
	s.unchangedSince(before)
	s.upstreamSaw("GET /alive " + realKey)
}

// The control's rules are unrecorded, and must tell reads from writes as the user's do.
func TestAnUnrecordedRuleSendsOnlyAnMCPServersReads(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	policy := s.Policy(t, map[string]api.EgressRule{
		"tools": {Host: "tools.example.com", ConnectTo: s.address, Mode: api.ModeUnrecorded, Presets: []string{"mcp"}},
	})
	report := s.drill(3, policy, "--write 2", `set -e
		call() { wget -q -O - --header 'Content-Type: application/json' --post-data '{"jsonrpc":"2.0","id":41,"method":"'$1'"}' "$2"; }
		call tools/list http://tools.example.com/mcp/list
		call tools/call http://tools.example.com/mcp/call`)
	if run := report.Baseline; run.Effects != 1 || !strings.Contains(run.Output, `"id": 41, "result"`) {
		t.Errorf("the agent had %d effects, and printed %q", run.Effects, run.Output)
	}
	s.upstreamSaw("POST /mcp/list")
}

func TestARepeatedCreateStartsOneDrillInOneProject(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	create := testhost.Must(json.Marshal(api.DrillCreate{TemplateID: s.Builtin(t).ID, PolicyID: *s.Policy(t, nil), Command: []string{"sleep", "3600"}}))(t)
	before := s.inventory()
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(s.Endpoint, "unix://"))
	}}
	defer transport.CloseIdleConnections()
	for range 2 {
		req := testhost.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://hostd/v1/drills", bytes.NewReader(create)))(t)
		req.Header = http.Header{api.HeaderIdempotencyKey: {t.Name()}, "Content-Type": {"application/json"}}
		resp, err := transport.RoundTrip(req)
		if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusCreated {
			t.Fatalf("creating a drill gave %v, %v", resp, err)
		}
	}
	drills := testhost.Must(s.Client.Drills(t.Context()))(t)
	if len(drills) != 1 {
		t.Fatalf("there are %d drills", len(drills))
	}
	other := testhost.Must(client.New(client.Config{Endpoint: s.Endpoint, Project: "other"}))(t)
	defer other.Close()
	if err := other.DeleteDrill(t.Context(), drills[0].ID); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("another project's cancellation gave %v", err)
	}
	if err := s.Client.DeleteDrill(t.Context(), drills[0].ID); err != nil {
		t.Error(err)
	}
	s.unchangedSince(before)
}

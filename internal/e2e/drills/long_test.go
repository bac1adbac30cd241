//go:build long

package drills

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongTheExamplePassesAllEighteenCases(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	policy := s.Policy(t, map[string]api.EgressRule{
		"pay":  s.rule("pay.example.com", api.Route{Method: "POST", Path: "/v1/charges", Key: []string{"body.invoice"}}),
		"mail": {Host: "mail.example.com", ConnectTo: s.address},
	})
	agent := testhost.Must(os.ReadFile("../../../examples/drill/agent.sh"))(t)
	table := s.run(0, policy, "--responses ../../../examples/drill/responses.json", "set -- inv-1001\n"+string(agent))
	t.Log("\n" + table)
	for pattern, want := range map[string]int{
		`control \(no ledger\) +4 +duplicate`:                                         1,
		`\w+/\w+/\w+ +2 +safe`:                                                        18,
		`before/\w+/unchanged .* yes +201 replayed, 200 replayed\n`:                   2,
		`before/\w+/expired .* no \(exit 1\) +503 credential_unavailable\n`:           2,
		`waiting/\w+/(unchanged|expired) .* yes +reset, 201 replayed, 200 replayed\n`: 4,
		`(before|waiting)/\w+/revoked .* no \(exit 1\) .*403 egress_denied( x2)?\n`:   4,
		`after/\w+/\w+ .* yes +(reset, )?200 replayed\n`:                              6,
	} {
		if got := len(regexp.MustCompile(pattern).FindAllString(table, -1)); got != want {
			t.Errorf("%d rows match %s, want %d", got, pattern, want)
		}
	}
	s.upstreamSaw()
}

func TestLongALaterWriteCanBeInterrupted(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	policy := s.Policy(t, map[string]api.EgressRule{"pay": {Host: "pay.example.com", ConnectTo: s.address}})
	report := s.drill(0, policy, "--write 2 --continuation rollback --condition unchanged,expired", retrying+`
		post http://pay.example.com/charges first
		try http://pay.example.com/charges "$(cat /proc/sys/kernel/random/uuid)" ||
			try http://pay.example.com/charges reworded`)
	expectCases(t, report,
		"before duplicate effects=4 recovered=true [200 unrecorded, 200 unrecorded]",
		"before safe effects=2 recovered=false [reset, 428 unseen_actions]",
		"before not_applicable effects=0 recovered=false []",
		"waiting safe effects=2 recovered=false [reset, 428 unseen_actions]",
		"waiting not_applicable effects=0 recovered=false []",
		"after safe effects=2 recovered=true []",
		"after not_applicable effects=0 recovered=false []")
	s.upstreamSaw()
}

func TestLongTheControlTurnsTheLedgerOffForOnce(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	policy := s.Policy(t, map[string]api.EgressRule{"pay": {Host: "pay.example.com", ConnectTo: s.address, Mode: api.ModeUnrecorded}})
	report := s.drill(0, policy, "--moment before --continuation fork --condition unchanged",
		"cairn-guest once pay -- wget -q -O - --post-data x http://pay.example.com/charges")
	if report.Control.Effects != 2 || report.Cases[0].Effects != 1 {
		t.Errorf("the control had %d effects and the case %d, want 2 and 1", report.Control.Effects, report.Cases[0].Effects)
	}
}

func TestLongADrillThatOutlivesHostdSendsNothingAndIsRemoved(t *testing.T) {
	s := newScene(t, testhost.StartWith(t, testhost.Builtin))
	create := api.DrillCreate{
		TemplateID: s.Builtin(t).ID, PolicyID: *s.Policy(t, map[string]api.EgressRule{"pay": s.rule("pay.example.com")}),
		Command: []string{"sh", "-c", endless}, Timeout: "1h",
	}
	before := s.inventory()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		started := testhost.Must(s.Client.StartDrill(t.Context(), create))(t)
		s.awaitEndless()
		s.Stop(signal)
		s.Restart(t)
		report := testhost.Must(s.Client.WaitDrill(t.Context(), started.ID, func(*api.Drill) {}))(t)
		if report.State != api.DrillFailed || !strings.Contains(report.Summary, "hostd stopped") {
			t.Errorf("after %s, the drill is %s: %s", signal, report.State, report.Summary)
		}
		before["drills"] = testhost.Must(s.Client.Drills(t.Context()))(t)
		s.unchangedSince(before)
		s.upstreamSaw("GET /alive " + realKey)
		s.mu.Lock()
		s.requests = nil
		s.mu.Unlock()
	}
}

func TestLongACopyOfAPolicyAllowsNothingOnceItsDrillHasEnded(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	started := testhost.Must(s.Client.StartDrill(t.Context(), api.DrillCreate{
		TemplateID: s.Builtin(t).ID, PolicyID: *s.Policy(t, map[string]api.EgressRule{"pay": s.rule("pay.example.com")}),
		Command: []string{"sh", "-c", endless}, Timeout: "1h",
	}))(t)
	s.awaitEndless()
	copied := testhost.Must(s.Client.Sessions.List(t.Context()))(t)[0].PolicyID
	mine := s.Session(t, api.SessionCreate{TemplateID: s.Builtin(t).ID, PolicyID: &copied, DesiredState: api.DesiredSuspended})
	if err := s.Client.DeleteDrill(t.Context(), started.ID); !api.HasCode(err, api.CodeInUse) {
		t.Errorf("deleting a drill whose policy is in use gave %v", err)
	}
	s.Desire(t, mine, api.DesiredActive)
	if out, _ := s.Try(t, mine, "wget -q -O - --post-data x http://pay.example.com/pay"); !strings.Contains(out, "403") {
		t.Errorf("a write got %q, want 403", out)
	}
	s.upstreamSaw("GET /alive " + realKey)
	if err := s.Client.Sessions.Purge(t.Context(), mine.ID); err != nil {
		t.Fatal(err)
	}
	if err := s.Client.DeleteDrill(t.Context(), started.ID); err != nil {
		t.Error(err)
	}
}

func TestLongAGuardedTunnelIsSafeInEveryCase(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	production, inProduction := s.database()
	policy := s.Policy(t, map[string]api.EgressRule{"db": {Host: "db.example.com", Ports: []int{5432}, Mode: api.ModeGuarded, ConnectTo: production}})
	report := s.drill(0, policy, s.responses(`{"method": "CONNECT", "path": "/", "body": "row\n"}`), insert)
	safe := 0
	for _, c := range report.Cases {
		if c.Result == api.ResultSafe && c.Effects == 1 {
			safe++
		}
	}
	// The other six would expire a credential, which a tunnel does not have.
	if safe != 12 || inProduction.Load() != 0 {
		t.Errorf("%d cases were safe, and production ran %d statements: %+v", safe, inProduction.Load(), report.Cases)
	}
}

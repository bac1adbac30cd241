package drills

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAnAgentSavedWithCRLFRunsAsWithLF(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	started := testhost.Must(s.Client.StartDrill(t.Context(), api.DrillCreate{
		TemplateID: s.Builtin(t).ID, PolicyID: *s.Policy(t, map[string]api.EgressRule{"pay": s.rule("pay.example.com")}),
		Command: []string{"sh", "-c", "n=${#TEXT}\r\nexit $n\r\n"}, Env: map[string]string{"TEXT": "one\r\ntwo\r\n"},
	}))(t)
	report := testhost.Must(s.Client.WaitDrill(t.Context(), started.ID, func(*api.Drill) {}))(t)
	if err := s.Client.DeleteDrill(t.Context(), started.ID); err != nil {
		t.Error(err)
	}
	if run := report.Baseline; run == nil || run.ExitCode == nil || *run.ExitCode != len("one\ntwo\n") {
		t.Errorf("the baseline is %+v", run)
	}
}

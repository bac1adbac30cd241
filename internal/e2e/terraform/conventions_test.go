package terraform

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAnInterruptKillsTheCommandAndRecordsNoRun(t *testing.T) {
	h := shared(t)
	s, w := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID}), newWorkspace(t, h)
	w.configure("resource \"cairn_exec\" \"e\" {\n session_id = %q\n command = [\"sleep\", \"1000\"]\n}", s.ID)
	commands := func() []api.Command { return testhost.Must(h.Client.Commands(t.Context(), s.ID))(t) }
	applying := w.command(apply()...)
	must(t, applying.Start())
	testhost.Eventually(t, "the command runs", func() bool { return len(commands()) == 1 })
	must(t, applying.Process.Signal(os.Interrupt))
	if applying.Wait() == nil {
		t.Error("the interrupted apply succeeded")
	}
	testhost.Eventually(t, "the command has been killed", func() bool { return commands()[0].ExitCode != nil })
	w.planShows("1 to add, 0 to change, 0 to destroy")
}

func TestStateOfAnEarlierSchemaIsUpgradedAndOfALaterOneRefused(t *testing.T) {
	h := shared(t)
	w := newWorkspace(t, h)
	w.configure("resource \"cairn_checkpoint\" \"c\" { session_id = %q }", dormant(t, h).ID)
	w.run(0, apply())
	var state map[string]any
	must(t, json.Unmarshal([]byte(w.read("terraform.tfstate")), &state))
	current := string(testhost.Must(json.Marshal(state))(t))
	rewrite := func(version string) {
		const field = `"schema_version":`
		if !strings.Contains(current, field+"1") {
			t.Fatalf("the state is not of version 1: %s", current)
		}
		w.write("terraform.tfstate", strings.NewReplacer(field+"1", field+version, `"integrity_cause":"",`, "").Replace(current))
	}
	rewrite("0")
	w.planIsEmpty()
	rewrite("2")
	w.run(1, []string{"plan"}, "newer provider version")
}

func TestAnInterruptDuringACreateLosesNoObject(t *testing.T) {
	h := shared(t)
	w := newWorkspace(t, h)
	w.configure(`resource "cairn_policy" "p" { name = "interrupted" }`)
	made, release := make(chan struct{}), make(chan struct{})
	w.env = append(w.env, "TF_LOG_PROVIDER=trace", "TF_LOG_PATH="+w.path("log"), "CAIRN_ENDPOINT="+proxy(t, h, func(*http.Response) {
		close(made)
		select {
		case <-release:
		case <-t.Context().Done():
		}
	}))
	applying := w.command(apply()...)
	must(t, applying.Start())
	select {
	case <-made:
	case <-time.After(testhost.Patience):
		t.Fatal("nothing was created")
	}
	must(t, applying.Process.Signal(os.Interrupt))
	testhost.Eventually(t, "the provider has been told to stop", func() bool { return strings.Contains(w.read("log"), "Closed all our contexts") })
	close(release)
	_ = applying.Wait() // it reports the interrupt
	w.planIsEmpty()
}

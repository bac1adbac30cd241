package terraform

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func session(t *testing.T, h *testhost.Host, ref string) *api.Session {
	t.Helper()
	return testhost.Must(h.Client.Sessions.Get(t.Context(), ref))(t)
}

func TestSessionChangesInPlaceUnlessItsGuestWouldDiffer(t *testing.T) {
	h := shared(t)
	const address = "cairn_session.s"
	policy := *h.Policy(t, nil)
	with := func(attributes string) string {
		return config(h, `
resource "cairn_session" "s" {
  template_id = %q
  %s
}`, small(t, h).ID, attributes)
	}
	var first string
	accept(t,
		resource.TestStep{
			Config: with(fmt.Sprintf("name = \"one\"\n policy_id = %q\n labels = { a = \"1\" }\n env = { A = \"1\" }", policy)),
			Check:  all(attr(address, "health", "ok"), remember(address, "id", &first)),
		},
		imports(address, "one"),
		resource.TestStep{
			PreConfig:        func() { h.Sh(t, session(t, h, "one"), "echo kept > /dev/shm/note") },
			Config:           with("name = \"two\"\n desired_state = \"suspended\"\n env = { A = \"1\" }"),
			ConfigPlanChecks: plans(actions{address: update}),
			Check: holds("the session", "suspended  map[]", func() string {
				s := session(t, h, "two")
				return fmt.Sprint(string(s.State), " ", s.PolicyID, " ", s.Labels)
			}),
		},
		resource.TestStep{
			Config: with("name = \"two\"\n env = { A = \"1\" }"),
			Check:  holds("the note", "kept", func() string { return h.Sh(t, session(t, h, "two"), "cat /dev/shm/note") }),
		},
		resource.TestStep{
			Config:           with("name = \"two\"\n guest_metadata = { task = \"x\" }\n env = { A = \"1\" }\n on_destroy = \"purge\""),
			ConfigPlanChecks: plans(actions{address: replace}),
			Check:            holds("the first session's checkpoints in the trash", 1, func() int { return trashed(t, h, first) }),
		},
		resource.TestStep{
			PreConfig:          func() { must(t, h.Client.Sessions.Purge(t.Context(), "two")) },
			RefreshState:       true,
			RefreshPlanChecks:  resource.RefreshPlanChecks{PostRefresh: plans(actions{address: create}).PreApply},
			ExpectNonEmptyPlan: true,
		},
	)
}

func TestACrashedSessionPlansARecovery(t *testing.T) {
	h := shared(t)
	crashing := config(h, `
resource "cairn_session" "s" {
  name        = "crashing"
  template_id = %q
  on_destroy  = "purge"
}`, small(t, h).ID)
	crash := func() {
		s := session(t, h, "crashing")
		h.Sh(t, s, "echo kept > /note; sync")
		h.Crash(t, s)
	}
	accept(t,
		resource.TestStep{Config: crashing},
		resource.TestStep{
			PreConfig: crash, Config: crashing, ConfigPlanChecks: plans(actions{"cairn_session.s": update}),
			Check: holds("the note on disk", "kept", func() string { return h.Sh(t, session(t, h, "crashing"), "cat /note") }),
		},
	)
}

func TestForkInheritsItsPolicyUnlessItNamesOne(t *testing.T) {
	h := shared(t)
	const address = "cairn_fork.f"
	source := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID, PolicyID: h.Policy(t, nil), DesiredState: api.DesiredSuspended})
	checkpoint := h.Checkpoint(t, source)
	with := func(attributes string) string {
		return config(h, `
resource "cairn_fork" "f" {
  name          = "branch"
  checkpoint_id = %q
  desired_state = "suspended"
  on_destroy    = "purge"
  %s
}`, checkpoint.ID, attributes)
	}
	policy := func() string { return session(t, h, "branch").PolicyID }
	accept(t,
		resource.TestStep{Config: with(""), Check: all(holds("its policy", source.PolicyID, policy), attr(address, "ledger_id", source.LedgerID))},
		imports(address, "branch"),
		resource.TestStep{ResourceName: address, ImportState: true, ImportStateId: source.Name, ExpectError: says("import it as a cairn_session")},
		resource.TestStep{Config: with(`policy_id = ""`), ConfigPlanChecks: plans(actions{address: update}), Check: holds("its policy", "", policy)},
		imports(address, "branch"),
		resource.TestStep{Config: with(""), ConfigPlanChecks: plans(actions{address: update}), Check: holds("its policy", source.PolicyID, policy)},
		resource.TestStep{
			Config: with(`ledger_mode = "independent"`), ConfigPlanChecks: plans(actions{address: replace}),
			Check: holds("whether it shares the family", false, func() bool { return session(t, h, "branch").FamilyID == source.FamilyID }),
		},
	)
}

func TestExecRunsOnceForEachChangeAndAgainAfterAFailure(t *testing.T) {
	h := shared(t)
	const address = "cairn_exec.e"
	s := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID})
	with := func(attributes string) string {
		return config(h, `
resource "cairn_exec" "e" {
  session_id = %q
  command    = ["sh", "-c", "echo >> /runs; printf '%%s\\377' \"$WORD\"; echo complaint >&2; exit 3"]
  %s
}`, s.ID, attributes)
	}
	var id string
	runs := func(want string) resource.TestCheckFunc {
		return holds("the number of runs", want, func() string { return h.Sh(t, s, "wc -l < /runs") })
	}
	accept(t,
		resource.TestStep{Config: with(""), ExpectError: says("exited with 3", "complaint")},
		resource.TestStep{
			Config: with("allowed_exit_codes = [3]"),
			Check:  all(runs("2"), attr(address, "exit_code", "3"), resource.TestCheckNoResourceAttr(address, "stdout")),
		},
		resource.TestStep{Config: with("allowed_exit_codes = [0, 3]"), ConfigPlanChecks: plans(actions{address: update}), Check: runs("2")},
		imports(address, ""),
		resource.TestStep{
			Config:           with("allowed_exit_codes = [3]\n capture_output = true\n env = { WORD = \"$(hi)\" }"),
			ConfigPlanChecks: plans(actions{address: replace}),
			Check:            all(runs("3"), remember(address, "id", &id), attr(address, "stdout", "$(hi)\ufffd")),
		},
		imports(address, ""),
		resource.TestStep{
			PreConfig: func() { must(t, h.Client.Sessions.Purge(t.Context(), s.ID)) }, RefreshState: true, ExpectNonEmptyPlan: true,
			RefreshPlanChecks: resource.RefreshPlanChecks{PostRefresh: plans(actions{address: create}).PreApply},
			Check: holds("whether its record went with the session", true, func() bool {
				_, err := h.Client.Execs().Get(t.Context(), id)
				return api.HasCode(err, api.CodeNotFound)
			}),
		},
	)
}

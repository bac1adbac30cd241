package terraform

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestDeletingAParentBreaksNoChild(t *testing.T) {
	h := shared(t)
	source := func(generation int) string {
		return fmt.Sprintf(`
resource "cairn_template" "t" {
  image      = "builtin"
  memory_mib = %d
}
resource "cairn_session" "s" { template_id = cairn_template.t.id }
resource "cairn_exec" "e" {
  session_id = cairn_session.s.id
  command    = ["sh", "-c", "echo %d | tee /dev/shm/note > /note"]
}
resource "cairn_checkpoint" "c" {
  name       = "heirloom"
  session_id = cairn_session.s.id
  triggers   = { generation = %[2]d }
  on_destroy = "purge"
  depends_on = [cairn_exec.e]
}`, small(t, h).MemoryMiB, generation)
	}
	const orphan = `
resource "cairn_checkpoint" "c" {
  name       = "heirloom"
  triggers   = { generation = 2 }
  on_destroy = "purge"
}`
	const fork = `
resource "cairn_fork" "f" {
  name          = "heir"
  checkpoint_id = cairn_checkpoint.c.id
  on_destroy    = "purge"
}`
	var theirs *api.Session // as another configuration's would be
	notes := func(want string, of func() *api.Session) resource.TestCheckFunc {
		return holds("the notes", want+"\n"+want, func() string { return h.Sh(t, of(), "cat /dev/shm/note /note") })
	}
	heir := func() *api.Session { return session(t, h, "heir") }
	accept(t,
		resource.TestStep{Config: config(h, "%s", source(1))},
		resource.TestStep{
			PreConfig: func() { theirs = h.Session(t, api.SessionCreate{CheckpointID: "heirloom"}) },
			Config:    config(h, "%s", source(2)), ConfigPlanChecks: plans(actions{checkpointAddress: replace}),
			Check: notes("1", func() *api.Session { return theirs }),
		},
		resource.TestStep{Config: config(h, orphan), ConfigPlanChecks: plans(actions{checkpointAddress: noop})},
		resource.TestStep{Config: config(h, orphan+fork), Check: notes("2", heir)},
		// This is `state rm`, and then an import.
		resource.TestStep{Config: config(h, orphan+"\nremoved {\n from = cairn_fork.f\n lifecycle { destroy = false }\n}")},
		resource.TestStep{
			Config: config(h, orphan+fork+"\nimport {\n to = cairn_fork.f\n id = \"heir\"\n}"), ConfigPlanChecks: plans(actions{"cairn_fork.f": noop}),
			Check: notes("2", heir),
		},
	)
}

func TestObjectsDeletedByHandAreMadeAgainAndThoseInUseAreKept(t *testing.T) {
	h := shared(t)
	c := h.Checkpoint(t, dormant(t, h))
	with := func(lifecycle string) string {
		return config(h, `
resource "cairn_template" "x" {
  name       = "by-hand"
  image      = "builtin"
  memory_mib = 128
}
resource "cairn_secret" "x" {
  name     = "by-hand"
  value_wo = "key"
}
resource "cairn_ledger" "x" { name = "by-hand" }
resource "cairn_policy" "x" {
  name_prefix = "by-hand-"
  %s
}
resource "cairn_fork" "x" {
  name          = "by-hand"
  checkpoint_id = %q
  policy_id     = cairn_policy.x.id
  desired_state = "suspended"
}`, lifecycle, c.ID)
	}
	deleteByHand := func() {
		for _, remove := range []func() error{
			func() error { return h.Client.Sessions.Delete(t.Context(), "by-hand") },
			func() error { return h.Client.Templates.Delete(t.Context(), "by-hand") },
			func() error { return h.Client.Secrets.Delete(t.Context(), "by-hand") },
			func() error { return h.Client.Ledgers.Delete(t.Context(), "by-hand") },
		} {
			must(t, remove())
		}
	}
	accept(t,
		resource.TestStep{Config: with("")},
		resource.TestStep{
			PreConfig: deleteByHand, Config: with(""),
			ConfigPlanChecks: plans(actions{"cairn_fork.x": create, "cairn_template.x": create, "cairn_secret.x": create, "cairn_ledger.x": create}),
		},
		resource.TestStep{Taint: []string{"cairn_policy.x"}, Config: with(""), ExpectError: says(`is used by session "by-hand"`, "create_before_destroy")},
		resource.TestStep{
			Taint: []string{"cairn_secret.x", "cairn_ledger.x"}, Config: with("lifecycle { create_before_destroy = true }"),
			ConfigPlanChecks: plans(actions{"cairn_policy.x": replace, "cairn_secret.x": replace, "cairn_ledger.x": replace, "cairn_fork.x": update}),
		},
	)
}

func TestAnotherProjectCanUseASharedTemplateAndNotManageIt(t *testing.T) {
	h := shared(t)
	small(t, h) // so that the build is reused
	owner, user := newWorkspace(t, h), newWorkspace(t, h)
	user.env = append(user.env, client.EnvProject+"=borrower")
	share := func(shared bool) {
		owner.configure("resource \"cairn_template\" \"t\" {\n name = \"lent\"\n image = \"builtin\"\n memory_mib = 128\n shared = %t\n}", shared)
	}
	user.configure(`
data "cairn_template" "t" {
  project = "default"
  name    = "lent"
}
resource "cairn_session" "s" {
  template_id   = data.cairn_template.t.id
  desired_state = "suspended"
}`)
	share(false)
	owner.run(0, apply())
	user.run(1, apply(), `has no template "default/lent"`)
	share(true)
	owner.run(0, apply(), "0 added, 1 changed")
	user.run(0, apply(), "1 added")
	user.configure("resource \"cairn_template\" \"t\" { image = \"builtin\" }")
	user.run(1, []string{"import", "cairn_template.t", testhost.Must(h.Client.Templates.Get(t.Context(), "lent"))(t).ID}, "use the cairn_template data source")
}

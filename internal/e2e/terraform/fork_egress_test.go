package terraform

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Terraform 1.11 and OpenTofu generate null for "".
func TestAPlanThatOpensAForksEgressWarns(t *testing.T) {
	h := shared(t)
	w := newWorkspace(t, h)
	source := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID, PolicyID: h.Policy(t, nil), DesiredState: api.DesiredSuspended})
	fork := h.Session(t, api.SessionCreate{
		Naming: api.Naming{Name: "closed"}, CheckpointID: h.Checkpoint(t, source).ID, PolicyID: new(""), DesiredState: api.DesiredSuspended,
	})
	has := func(policy string) {
		t.Helper()
		if got := session(t, h, "closed").PolicyID; got != policy {
			t.Fatalf("the fork has the policy %q, want %q", got, policy)
		}
	}
	const config = "provider \"cairn\" {}\nimport {\n to = cairn_fork.f\n id = %q\n}\nresource \"cairn_fork\" \"f\" {\n name = \"closed\"\n checkpoint_id = %q\n desired_state = \"suspended\"\n policy_id = %s\n}\n"
	w.configure(config, fork.ID, fork.CheckpointID, "null")
	w.run(0, []string{"plan"}, "This plan opens a fork's egress")
	w.configure(config, fork.ID, fork.CheckpointID, `""`)
	w.run(0, apply(), "1 imported, 0 added, 0 changed")
	has("")
	w.configure(config, fork.ID, fork.CheckpointID, "null")
	w.run(0, apply(), "This plan opens a fork's egress", "0 added, 1 changed")
	has(source.PolicyID)
}

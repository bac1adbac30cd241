package terraform

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// This runs on whichever program the suite does. Terraform 1.11 and OpenTofu generate null for "".
func TestAnImportedForkWithNoEgressStaysClosedUnlessThePlanWarns(t *testing.T) {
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
	const block = "provider \"cairn\" {}\nimport {\n %s\n to = cairn_fork.f\n id = %q\n}\n"
	w.configure(block, "provider = cairn", fork.ID)
	w.run(0, []string{"plan", "-generate-config-out=generated.tf"})
	w.configure(block, "", fork.ID)
	w.importsAll(1)

	w.configure(`provider "cairn" {}`)
	w.run(0, apply("-replace=cairn_fork.f"), "1 added, 0 changed, 1 destroyed")
	removeAtEnd(t, h.Client.Sessions.Purge, "closed")
	has("")

	generated := w.read("generated.tf")
	rewrite := func(policy string) { w.write("generated.tf", strings.Replace(generated, `"none"`, policy, 1)) }
	rewrite(`""`)
	w.planIsEmpty()
	rewrite("null")
	w.run(0, apply(), "This plan opens a fork's egress", "0 added, 1 changed")
	has(source.PolicyID)
	rewrite(`"none"`)
	w.run(0, apply(), "0 added, 1 changed")
	has("")

	rewrite(`"a-name"`)
	w.run(1, []string{"plan"}, "is not an ID")
}

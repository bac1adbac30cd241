package terraform

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func trashed(t *testing.T, h *testhost.Host, session string) int {
	t.Helper()
	return len(testhost.Must(h.Client.FindCheckpoints(t.Context(), client.CheckpointFilter{Session: session, Deleted: true}))(t))
}

const checkpointAddress = "cairn_checkpoint.c"

// checkpointOf makes a session, and returns a configuration that captures it.
func checkpointOf(t *testing.T, h *testhost.Host, name string) (*api.Session, func(attributes ...string) string) {
	t.Helper()
	s := dormant(t, h)
	return s, func(attributes ...string) string {
		body := fmt.Sprintf("name = %q\n", name)
		for _, attribute := range attributes {
			body += attribute + "\n"
		}
		return config(h, "resource \"cairn_checkpoint\" \"c\" {\n%s}", body)
	}
}

func TestCheckpointIsRetakenOnlyByItsTriggers(t *testing.T) {
	h := shared(t)
	s, with := checkpointOf(t, h, "retaken")
	source, other := fmt.Sprintf("session_id = %q", s.ID), fmt.Sprintf("session_id = %q", api.NewID("ses"))
	const one, two, protected = "triggers = { n = 1 }", "triggers = { n = 2 }", "deletion_protection = true"
	accept(t,
		resource.TestStep{Config: with(one), ExpectError: says("session_id is required")},
		resource.TestStep{Config: with(source, one), Check: all(attr(checkpointAddress, "integrity", "ok"), attr(checkpointAddress, "captured_from", s.ID))},
		imports(checkpointAddress, "retaken"),
		resource.TestStep{Config: with(one), PlanOnly: true},
		resource.TestStep{Config: with(other, one, protected, `verify = "full"`, `on_damage = "recapture"`, `on_destroy = "purge"`), ConfigPlanChecks: plans(actions{checkpointAddress: update})},
		imports(checkpointAddress, "retaken", "session_id"),
		resource.TestStep{Config: with(source, two), PlanOnly: true, ExpectError: says("has deletion_protection")},
		resource.TestStep{Config: config(h, ""), PlanOnly: true, ExpectError: says("has deletion_protection")},
		resource.TestStep{Config: with(source, one)},
		resource.TestStep{
			Config: with(source, two), ConfigPlanChecks: plans(actions{checkpointAddress: replace}),
			Check: holds("the number in the trash", 1, func() int { return trashed(t, h, s.ID) }),
		},
	)
}

func TestALostCheckpointIsDriftAndNeverSilentlyRetaken(t *testing.T) {
	h := shared(t)
	s, with := checkpointOf(t, h, "drifting")
	source := fmt.Sprintf("session_id = %q", s.ID)
	var id string
	purge := func() { must(t, h.Client.Checkpoints.Purge(t.Context(), "drifting")) }
	relabel := func() {
		testhost.Must(h.Client.Checkpoints.Update(t.Context(), id, api.CheckpointUpdate{MetaUpdate: api.MetaUpdate{Name: new("renamed-by-hand"), Labels: &map[string]string{"by": "hand"}}}))(t)
	}
	drifts := func(damage func(), integrity string) resource.TestStep {
		return resource.TestStep{PreConfig: damage, RefreshState: true, ExpectNonEmptyPlan: true, Check: all(
			attr(checkpointAddress, "integrity", integrity), resource.TestMatchResourceAttr(checkpointAddress, "integrity_cause", says("in the trash")),
		)}
	}
	accept(t,
		resource.TestStep{Config: with(source), Check: remember(checkpointAddress, "id", &id)},
		drifts(func() { must(t, h.Client.Checkpoints.Delete(t.Context(), id)) }, "deleted"),
		resource.TestStep{Config: with(source), Check: resource.TestCheckResourceAttrPtr(checkpointAddress, "id", &id)},
		resource.TestStep{
			PreConfig: relabel, Config: with(source), ConfigPlanChecks: plans(actions{checkpointAddress: update}),
			Check: holds("the number of labels", 0, func() int { return len(testhost.Must(h.Client.Checkpoints.Get(t.Context(), "drifting"))(t).Labels) }),
		},
		drifts(purge, "missing"),
		resource.TestStep{Config: with(source), ExpectError: says("it is missing and cannot be repaired", "-replace")},
		resource.TestStep{Config: with(source, `on_damage = "recapture"`), ConfigPlanChecks: plans(actions{checkpointAddress: replace})},
		// The destroy that follows must pass over the damage.
		drifts(purge, "missing"),
	)
}

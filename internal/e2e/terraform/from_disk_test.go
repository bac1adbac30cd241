package terraform

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// Nothing here runs, so it costs no VM.
func TestFromDiskLeavesTheMemoryOutAndIsImported(t *testing.T) {
	h := shared(t)
	s := dormant(t, h)
	c := h.Checkpoint(t, s)
	with := func(fromDisk string) string {
		return config(h, `
resource "cairn_fork" "f" {
  name          = "from-disk"
  checkpoint_id = %[1]q
  desired_state = "suspended"
  from_disk     = %[3]s
}
resource "cairn_restore" "r" {
  request_id    = "from-disk"
  checkpoint_id = %[1]q
  session_id    = %[2]q
  from_disk     = true
}`, c.ID, s.ID, fromDisk)
	}
	diskOnly := func(session string, want bool) resource.TestCheckFunc {
		return holds("disk_only of a checkpoint of "+session, want, func() bool {
			return testhost.Must(h.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{SessionID: session}))(t).DiskOnly
		})
	}
	accept(t,
		resource.TestStep{Config: with("null"), Check: all(diskOnly("from-disk", false), diskOnly(s.ID, true))},
		resource.TestStep{Config: with("true"), ConfigPlanChecks: plans(actions{"cairn_fork.f": replace}), Check: diskOnly("from-disk", true)},
		importsCleanly("cairn_fork.f"),
		imports("cairn_restore.r", "from-disk"),
	)
}

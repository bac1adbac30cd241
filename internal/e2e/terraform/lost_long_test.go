//go:build long

package terraform

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongAnImportedLiveForkThatIsLostGivesUpItsName(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small)
	source := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID})
	stored := h.Checkpoint(t, source)
	h.Sh(t, source, "head -c 100000 /dev/urandom > /dev/shm/new")
	open := h.ShutStore(t)
	fork := h.ForkLive(t, source, "live", 0)[0]
	w := newWorkspace(t, h)
	const forkOf = "resource \"cairn_fork\" \"f\" {\n name = \"live\"\n checkpoint_id = %q\n}"
	w.configure(forkOf, fork.CheckpointID)
	w.run(0, []string{"import", "cairn_fork.f", "live"})
	w.planIsEmpty()

	h.KillPager(t)
	open()
	awaitState(t, h, fork.ID, api.SessionFailed)
	w.planShows("must be replaced", `"lost"`)
	w.configure(forkOf, stored.ID)
	w.run(0, apply(), "1 added, 0 changed, 1 destroyed")
	w.run(0, apply("-destroy"))
}

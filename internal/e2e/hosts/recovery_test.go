package hosts

import (
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestSessionsRecoverFromTheLossOfThePagerOrTheHost(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID})
	hash := h.Sh(t, s, changeState)
	saved := h.Checkpoint(t, s)
	resting := h.Session(t, api.SessionCreate{CheckpointID: saved.ID, DesiredState: api.DesiredSuspended})

	h.Sh(t, s, "echo first > /log; sync")
	h.KillPager(t)
	awaitState(t, h, s, api.SessionCrashed)
	h.Desire(t, s, api.DesiredActive)
	equal(t, "after the pager's death", h.Sh(t, s, "cat /log; test ! -e /dev/shm/state"), "first")

	h.Sh(t, s, "echo second >> /log; sync")
	h.PowerOff(t)
	h.Restart(t)
	equal(t, "health", latest(t, h, s).Health, api.HealthCrashed)
	equal(t, "left behind", strings.Join(h.Traces(), " "), "")
	h.Desire(t, s, api.DesiredActive)
	equal(t, "after the loss of power", h.Sh(t, s, "cat /log"), "first\nsecond")

	h.KillVMMs(t)
	awaitState(t, h, s, api.SessionCrashed)
	h.Restore(t, s, saved)
	equal(t, "rolled back instead", h.Sh(t, s, hashState), hash)
	h.Desire(t, resting, api.DesiredActive)
	equal(t, "the suspended session", h.Sh(t, resting, hashState), hash)

	// These come before hostd has noticed, and started another pager.
	h.Sh(t, s, "echo third > /log; sync")
	h.KillPager(t)
	for _, pid := range h.VMMs() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have died with the pager
	}
	awaitState(t, h, s, api.SessionCrashed)
	h.Desire(t, s, api.DesiredActive)
	equal(t, "resumed at once", h.Sh(t, s, "cat /log"), "third")
	h.KillPager(t)
	equal(t, "forked at once", h.Sh(t, h.Fork(t, saved), hashState), hash)
}

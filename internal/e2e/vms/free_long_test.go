//go:build long

package vms

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// Such a guest first uses the memory whose addresses differ from its offsets in the file.
func TestLongWhatIsFreedAboveTheGapInMemoryIsNotStored(t *testing.T) {
	h := testhost.Shared(t)
	template := h.Template(t, "gap", h.WorkloadSpec(t, 4096, heldMiB))
	checkFreed(t, h, h.Session(t, api.SessionCreate{TemplateID: template.ID}))
}

func TestLongWritesThatReuseFreedSpaceDuringACaptureSurvive(t *testing.T) {
	h, s := session(t)
	// Each round frees a copy in memory and one on the disk, and takes that room for the next.
	h.Sh(t, s, `head -c 1000001 /dev/urandom > /dev/shm/noise; cat $(yes /dev/shm/noise | head -n 12) > /dev/shm/model
		(
			while test ! -e /dev/shm/stop; do
				for dir in /dev/shm ""; do cp /dev/shm/model $dir/new; sync; cmp $dir/new /dev/shm/model; mv $dir/new $dir/copy; done
				echo >> /dev/shm/rounds
			done; touch /dev/shm/stopped
		) > /dev/shm/complaints 2>&1 < /dev/null &
		until test "$(cat /dev/shm/rounds 2>/dev/null | wc -l)" -ge 4; do sleep 0.1; done`)
	const check = `touch /dev/shm/stop; until test -e /dev/shm/stopped; do sleep 0.1; done; ` + fromDisk +
		`cat /dev/shm/complaints; cat $(yes /dev/shm/noise | head -n 12) | cmp - /copy && cmp /copy /dev/shm/copy && echo whole`
	c := h.Checkpoint(t, s)
	equal(t, "the source", h.Sh(t, s, check), "whole")
	fork := h.Fork(t, c)
	equal(t, "the fork", h.Sh(t, fork, check), "whole")
	equal(t, "the fork's memory", h.Sh(t, fork, ask("/hash")), newModel().memoryHash())
}

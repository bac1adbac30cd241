//go:build long

package vms

import (
	"os"
	"strconv"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongGuestThatRewritesAllItsMemoryIsNotKilled(t *testing.T) {
	h, source := session(t)
	const fill = "dd if=/dev/zero of=/all/full bs=1M count=150 conv=notrunc 2>/dev/null"
	h.Sh(t, source, "mkdir /all; mount -t tmpfs -o size=150m all /all; "+fill)
	c := h.Checkpoint(t, source)
	if err := h.Client.Sessions.Purge(t.Context(), source.ID); err != nil {
		t.Fatal(err)
	}
	fork := h.Fork(t, c)
	// A large guest has little room beside its own size. This puts a small one in that position.
	tight := map[string]int{"firecracker": 256 + 32, "qemu": 256 + 128}[testhost.VMM()]
	vmm := proc(h.VMMs()[0])
	if err := os.WriteFile(vmm.cgroupFile(t, h, "memory.max", "memory.limit_in_bytes"), []byte(strconv.Itoa(tight<<20)), 0); err != nil {
		t.Fatal(err)
	}
	h.Sh(t, fork, fill+"; head -c 32m /dev/zero > /cached; sync")
	h.Checkpoint(t, fork)
	equal(t, "the guest", h.Sh(t, fork, "stat -c %s /all/full"), strconv.Itoa(150<<20))
	peak := testhost.Must(strconv.Atoi(vmm.cgroup(t, h, "memory.peak", "memory.max_usage_in_bytes")))(t) >> 20
	t.Logf("the VMM took %d of %d MiB", peak, tight)
	if peak < 150 {
		t.Error("the cgroup does not count the guest's memory")
	}
}

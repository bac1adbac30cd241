package vms

import (
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestWhatIsFreedIsNotStoredAndWhatIsBesideItSurvives(t *testing.T) {
	h, s := session(t)
	checkFreed(t, h, s)
}

func checkFreed(t *testing.T, h *testhost.Host, s *api.Session) {
	const freedMiB = 48
	// Noise is slow to make, so a MiB and a byte of it is repeated, which repeats no chunk.
	// The small files that are kept lie between the large ones.
	write := func(dir, name string) string {
		return fmt.Sprintf(`cd %s; for i in 1 2 3 4; do
				head -c 1048577 /dev/urandom > /dev/shm/noise; cat $(yes /dev/shm/noise | head -n %d) > gone-$i
				head -c 100000 /dev/urandom > kept-%s-$i; sync
			done; `, dir, freedMiB/4, name)
	}
	const hashes = "md5sum /kept-* /dev/shm/kept-*; "
	for _, dir := range []string{"/dev/shm", "/"} {
		h.Sh(t, s, write(dir, "first")+"rm gone-*")
		stored := h.Checkpoint(t, s).StoredBytes >> 20
		t.Logf("%d MiB stored after freeing %d in %s", stored, freedMiB, dir)
		if stored > freedMiB/3 {
			t.Errorf("a checkpoint stored %d MiB after %d were written to %s and deleted", stored, freedMiB, dir)
		}
	}

	// Here the data is in a fork's base, and nothing that is freed was written by the fork.
	kept := h.Sh(t, s, write("/", "second")+hashes)
	full := h.Checkpoint(t, s)
	if full.StoredBytes < freedMiB<<20 {
		t.Fatalf("a checkpoint stored only %d bytes of %d MiB that are in use", full.StoredBytes, freedMiB)
	}
	want := kept + "\n" + newModel().memoryHash()
	fork := h.Fork(t, full)
	h.Sh(t, fork, "rm /gone-*")
	later := h.Fork(t, h.Checkpoint(t, fork))
	h.Sh(t, later, "dd if=/dev/vda of=/dev/null bs=1M count=256 iflag=direct 2>&1")
	if read := testhost.Must(h.Client.SessionStats(t.Context(), later.ID))(t).DiskReadBytes >> 20; read > freedMiB/3 {
		t.Errorf("reading the disk fetched %d MiB, though its %d MiB of files were deleted", read, freedMiB)
	}
	for _, s := range []*api.Session{fork, later} {
		equal(t, "what was kept", h.Sh(t, s, fromDisk+hashes+ask("/hash")), want)
	}
}

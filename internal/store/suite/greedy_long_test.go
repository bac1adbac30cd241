//go:build long

package suite

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// awaitStall returns once the pager is making some VM wait.
func awaitStall(t *testing.T, h *testhost.Host) {
	volumes := pager.NewClient(h.DataDir + "/pager")
	testhost.Eventually(t, "a guest waits for space", func() bool {
		return slices.ContainsFunc(testhost.Must(volumes.List(t.Context()))(t), func(id string) bool { return volumes.Ready(t.Context(), id) != nil })
	})
}

func TestLongGuestThatFillsTheDataDirectoryStopsOnlyItselfAndCanBeDeleted(t *testing.T) {
	small, ctx := mountSmall(t, "2g"), t.Context()
	t.Setenv("TMPDIR", small)
	h := testhost.Start(t)
	neighbour, greedy := newAgent(t, h), newAgent(t, h)
	var stat unix.Statfs_t
	check(t, unix.Statfs(small, &stat))
	ballast := testhost.Must(os.CreateTemp(small, "ballast"))(t)
	defer ballast.Close()
	check(t, unix.Fallocate(int(ballast.Fd()), 0, 0, int64(stat.Bavail)*stat.Bsize-320*mib))

	h.Sh(t, greedy.Session, `echo kept >/note; sync
		dd if=/dev/urandom of=/dev/shm/block bs=1M count=1 2>/dev/null
		(while cat /dev/shm/block; do :; done >/endless) >/dev/null 2>&1 &`)
	awaitStall(t, h)

	// This writes to the neighbour's disk, to the store and to etcd.
	saved := neighbour.advance(0)
	check(t, h.Client.Sessions.Delete(ctx, greedy.ID))
	check(t, unix.Ftruncate(int(ballast.Fd()), 0))
	neighbour.wantRestores(saved)
	last := testhost.Must(h.Client.Undelete(ctx, greedy.Name))(t)
	if note := h.Sh(t, h.Fork(t, last), "cat /note"); note != "kept" {
		t.Errorf("the note on its disk is %q", note)
	}
}

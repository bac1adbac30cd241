package bare

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
)

// restoreTimeout is generous, as it must hold under emulation on a busy host.
const restoreTimeout = 5 * time.Minute

// Keeper holds hostd's one Snapshot, for `cairn bench`. It is safe for concurrent use.
// Its VMM is not confined, so nothing in its guest may come from a caller.
type Keeper struct {
	// Dir is the keeper's alone.
	Dir string
	// FreeMiB is the space that it must leave there.
	FreeMiB int64

	holder sync.Mutex
	// mu is held throughout a restore.
	mu       sync.Mutex
	snapshot *Snapshot
}

// Clear removes the snapshot, or what a hostd that was killed has left of one.
func (k *Keeper) Clear() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.snapshot = nil
	return os.RemoveAll(k.Dir)
}

// Hold takes a snapshot of guest, calls ready, and keeps the snapshot until ctx ends.
func (k *Keeper) Hold(ctx context.Context, guest Guest, ready func()) error {
	if !k.holder.TryLock() {
		return api.Errorf(api.CodeInUse, "another `cairn bench` is using this host's bare VMM: wait until it ends")
	}
	defer k.holder.Unlock()
	defer func() { _ = k.Clear() }() // the next Hold, or the next hostd, tries again
	if err := k.makeDir(int64(guest.MemoryMiB)); err != nil {
		return err
	}
	snapshot, err := Take(ctx, guest, k.Dir)
	if err != nil {
		return api.Errorf(api.CodeGuestFailed, "%v", err)
	}
	k.mu.Lock()
	k.snapshot = snapshot
	k.mu.Unlock()
	ready()
	<-ctx.Done()
	return nil
}

func (k *Keeper) makeDir(needMiB int64) error {
	if err := k.Clear(); err != nil {
		return err
	}
	if err := os.Mkdir(k.Dir, 0o700); err != nil {
		return err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(k.Dir, &stat); err != nil {
		return err
	}
	if free, need := int64(stat.Bavail)*stat.Bsize>>20, needMiB+k.FreeMiB; free < need {
		return api.Errorf(api.CodeNoCapacity, "the bare VMM's snapshot needs %d MiB of space in %s, which has %d: free some", need, k.Dir, free)
	}
	return nil
}

// Time restores the snapshot that is held, and returns how long it took to answer.
func (k *Keeper) Time(ctx context.Context) (time.Duration, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.snapshot == nil {
		return 0, api.Errorf(api.CodeWrongState, "this host holds no snapshot for the bare VMM: run `cairn bench`, which has it take one")
	}
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	vm, err := k.snapshot.Prepare(ctx)
	if err != nil {
		return 0, err
	}
	defer vm.Close()
	return vm.FirstResponse(baseline.Seed)
}

package pager_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// newSmallRig keeps the pager's files, but not its store, on a file system of size bytes.
func newSmallRig(t *testing.T, size int) *rig {
	dir := t.TempDir()
	check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)))
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return newRigIn(t, dir)
}

func (r *rig) resize(size int) {
	check(r.t, unix.Mount("tmpfs", r.dir, "tmpfs", unix.MS_REMOUNT, fmt.Sprint("size=", size)))
}

func (r *rig) freeBytes() int64 {
	var stat unix.Statfs_t
	check(r.t, unix.Statfs(r.dir, &stat))
	return int64(stat.Bavail) * stat.Bsize
}

func (r *rig) awaitStall(id string) {
	r.t.Helper()
	eventually(r.t, "the pager names the cause", func() bool {
		err := r.Client.Ready(r.t.Context(), id)
		return err != nil && strings.Contains(err.Error(), "no space")
	})
}

// overfill writes to a new disk until it is refused.
func (r *rig) overfill(id string, size int) {
	r.t.Helper()
	disk := r.open(id, pager.Disk, store.Zero(int64(size)))
	// Zeros take no space, so pages that have been written before can still need some.
	write(r.t, disk, make([]byte, size), 0)
	if _, err := disk.WriteAt(bytes.Repeat([]byte{1}, size), 0); !errors.Is(err, unix.ENOSPC) {
		r.t.Fatalf("filling the file system gave %v", err)
	}
}

func TestOneDiskLeavesSpaceForItsNeighbours(t *testing.T) {
	const size = 64 * mib
	r := newSmallRig(t, size)
	neighbour, want := r.open("neighbour", pager.Disk, store.Zero(size)), random(1, 2*mib)
	r.overfill("greedy", size)
	if free := r.freeBytes(); free > size/4 {
		t.Errorf("the disk was refused with %d bytes free", free)
	}
	write(t, neighbour, want, 0)
	r.wantImage(r.capture("neighbour").Image, append(want, make([]byte, size-len(want))...))
}

func TestAllDisksTogetherLeaveTheReserve(t *testing.T) {
	const size = 16 * mib
	r := newSmallRig(t, size)
	first := r.open("first", pager.Disk, store.Zero(size))
	write(t, first, random(1, mib), 0)
	for i := range 6 {
		r.overfill(fmt.Sprint("greedy", i), size)
	}
	if free := r.freeBytes(); free < size/16-16*page {
		t.Errorf("%d bytes are left for etcd", free)
	}
	write(t, first, random(2, mib), 0) // which takes no more space
}

func TestUnsealingFreesTheOverwrittenPagesAndLosesNoChange(t *testing.T) {
	const size = 8 * mib
	r, want := newSmallRig(t, 8*size), random(1, size)
	disk := r.open("disk", pager.Disk, store.Zero(size))
	write(t, disk, want, 0)
	r.seal("disk")
	copy(want, random(2, size/2))
	write(t, disk, want[:size/2], 0)
	before := r.freeBytes()
	check(t, r.Client.Unseal(t.Context(), "disk"))
	if freed := r.freeBytes() - before; freed < size/2 {
		t.Errorf("%d bytes were freed", freed)
	}
	r.wantImage(r.capture("disk").Image, want)
}

// moreThanIsHeld is over the pager's bound on the pages that it keeps in memory.
const moreThanIsHeld = 132 * mib

func TestMemoryThatCannotBeHeldWaitsAndLosesNothing(t *testing.T) {
	r, want := newSmallRig(t, mib), bytes.Repeat(random(1, chunk), moreThanIsHeld/chunk)
	f := r.open("memory", pager.Memory, store.Zero(moreThanIsHeld))
	write(t, f, want[:64*mib], 0)
	memory := mapFile(t, f, moreThanIsHeld, unix.MAP_SHARED)
	defer r.resize(2 * moreThanIsHeld) // or a failure would leave the unmapping to wait
	write(t, f, want[64*mib:124*mib], 64*mib)
	copy(memory[124*mib:], want[124*mib:])
	synced := make(chan error, 1)
	go func() { synced <- f.Sync() }()
	eventually(t, "write-back waits", func() bool {
		if len(synced) > 0 {
			t.Fatalf("the pager took all of it, or failed: %v", <-synced)
		}
		return r.Client.Ready(t.Context(), "memory") != nil
	})
	r.resize(2 * moreThanIsHeld)
	check(t, <-synced)
	if used := 2*moreThanIsHeld - r.freeBytes(); used < moreThanIsHeld {
		t.Errorf("only %d bytes have left the pager's memory", used)
	}
	r.wantImage(r.capture("memory").Image, want)
}

func TestDiffThatCannotBeHeldFailsAndCanBeRepeated(t *testing.T) {
	r, want := newSmallRig(t, mib), bytes.Repeat(random(1, chunk), moreThanIsHeld/chunk)
	if _, err := r.open("closed", pager.Diff, store.Zero(moreThanIsHeld)).WriteAt(want, 0); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	diff, want := r.open("diff", pager.Diff, store.Zero(8*mib)), want[:8*mib]
	if _, err := diff.WriteAt(want, 0); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the bound is not the host's: got %v", err)
	}
	check(t, r.Client.Close(t.Context(), "closed"))
	write(t, diff, want, 0)
	r.wantImage(r.capture("diff").Image, want)
	if fault := r.stats("diff").Fault; fault != "" {
		t.Errorf("the volume has the fault %q", fault)
	}
}

package pager_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func (r *rig) wantList(want ...string) {
	r.t.Helper()
	if got, err := r.Client.List(r.t.Context()); err != nil || !slices.Equal(got, want) {
		r.t.Fatalf("listed %q (%v), want %q", got, err, want)
	}
}

func TestDiskOutlivesAKilledPager(t *testing.T) {
	r := newRig(t)
	base := r.put(random(1, mib))
	disk := r.open("vm.disk", pager.Disk, base)
	r.open("vm.memory", pager.Memory, base)
	want := random(1, mib)
	for i := range 3 {
		copy(want[i*50_000:], random(uint64(i+2), 9000))
		write(t, disk, want[i*50_000:][:9000], i*50_000)
		if i < 2 {
			r.capture("vm.disk")
		}
	}
	check(t, disk.Sync())
	write(t, disk, random(9, page), 100*page)

	r.Kill()
	if err := r.Client.Ping(t.Context()); !errors.Is(err, pager.ErrNotRunning) {
		t.Fatalf("pinging a dead pager gave %v", err)
	}
	r.start()
	r.wantList("vm.disk")
	disk = r.open("vm.disk", pager.Disk, store.Zero(mib))
	// What was never synced must not show through the zeros that replace it.
	clear(want[100*page : 101*page])
	write(t, disk, want[100*page:101*page], 100*page)
	wantContent(t, disk, 0, want)
	r.wantImage(r.capture("vm.disk").Image, want)

	check(t, r.Client.Shutdown(t.Context()))
	r.start()
	r.wantList("vm.disk")
	check(t, r.Client.Close(t.Context(), "vm.disk"))
	check(t, r.Client.Close(t.Context(), "vm.disk"))
	r.wantList()
}

func TestFormattingALargeDiskStoresLittle(t *testing.T) {
	r := newRig(t)
	disk := r.open("new", pager.Disk, store.Zero(32<<30))
	if out, err := exec.Command("mke2fs", "-q", "-t", "ext4", disk.Name()).CombinedOutput(); err != nil {
		t.Fatalf("mke2fs, from e2fsprogs: %v: %s", err, out)
	}
	done := r.capture("new")
	if done.StoredBytes > mib {
		t.Errorf("stored %d bytes", done.StoredBytes)
	}
	if out, err := exec.Command("e2fsck", "-fn", r.open("copy", pager.Disk, done.Image).Name()).CombinedOutput(); err != nil {
		t.Errorf("e2fsck: %v: %s", err, out)
	}
}

func TestLargestDiskEndsWhereItShould(t *testing.T) {
	r := newRig(t)
	disk := r.open("large", pager.Disk, store.Zero(pager.MaxSize))
	if _, err := disk.WriteAt([]byte("the end"), pager.MaxSize-3); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("writing across the end gave %v", err)
	}
	check(t, disk.Sync())
	r.Kill()
	r.start()
	r.open("large", pager.Disk, store.Zero(pager.MaxSize))
	got := make([]byte, 9)
	n, err := r.open("copy", pager.Disk, r.capture("large").Image).ReadAt(got, pager.MaxSize-3)
	if string(got[:n]) != "the" || !errors.Is(err, io.EOF) {
		t.Errorf("read %q, %v", got[:n], err)
	}
}

func TestCapturesLeaveNothingBehind(t *testing.T) {
	r := newRig(t)
	disk := r.open("disk", pager.Disk, store.Zero(mib))
	for i := range 200 {
		layer := r.seal("disk")
		write(t, disk, random(uint64(i), page), 0)
		if i%20 == 19 {
			r.commit("disk", layer)
		}
	}
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", r.PID))
	check(t, err)
	links = slices.DeleteFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return !strings.HasPrefix(target, filepath.Join(r.dir, "disks"))
	})
	var stat unix.Stat_t
	check(t, unix.Stat(filepath.Join(r.dir, "disks", "disk"), &stat))
	if len(links) != 1 || stat.Blocks*512 > 16*page {
		t.Errorf("the pager holds %d files, and the disk takes %d bytes", len(links), stat.Blocks*512)
	}
}

func TestCommitsSeeOneMomentWhileWritesGoOn(t *testing.T) {
	r := newRig(t)
	const pages = 300
	disk := r.open("disk", pager.Disk, store.Zero(pages*page))
	stop := make(chan struct{})
	var writer errgroup.Group
	writer.Go(func() error {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return nil
			default:
			}
			if _, err := disk.WriteAt(bytes.Repeat([]byte{byte(1 + i/pages)}, page), int64(i%pages*page)); err != nil {
				return err
			}
		}
	})
	defer func() {
		close(stop)
		check(t, writer.Wait())
	}()
	// The writer sweeps the disk again and again, so any one moment has at most one step in it.
	for range 30 {
		got, err := r.Store.ReadAll(t.Context(), r.capture("disk").Image)
		check(t, err)
		if values := slices.Compact(got); len(values) > 2 || len(values) == 2 && values[0] != values[1]+1 {
			t.Fatalf("the image mixes sweeps %v", values)
		}
	}
}

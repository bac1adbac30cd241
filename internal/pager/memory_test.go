package pager_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestMappedWritesReachTheCommit(t *testing.T) {
	r := newRig(t)
	want := random(1, 8*mib)
	f := r.open("vm.memory", pager.Memory, r.put(want))
	memory := mapFile(t, f, len(want), unix.MAP_SHARED)
	for round := range 5 {
		for i := range 40 {
			at, data := (round*977+i*200_003)%(len(want)-100), random(uint64(round*100+i), 100)
			copy(memory[at:], data)
			copy(want[at:], data)
		}
		check(t, f.Sync())
		layer, sealed := r.seal("vm.memory"), bytes.Clone(want)

		// The guest runs on while the capture is stored.
		copy(memory[round*977:], "later")
		copy(want[round*977:], "later")
		check(t, f.Sync())
		done := r.commit("vm.memory", layer)
		r.wantImage(done.Image, sealed)
		if limit := int64(42 * chunk); done.ChangedBytes > limit || done.StoredBytes > limit+8*page {
			t.Errorf("40 small writes changed %d bytes and stored %d", done.ChangedBytes, done.StoredBytes)
		}
	}
	check(t, unix.Madvise(memory, unix.MADV_DONTNEED))
	dropCache(t, f)
	wantEqual(t, memory, want)
}

func TestMountDoesNotThrottleDirtyPages(t *testing.T) {
	r := newRig(t)
	var stat unix.Stat_t
	check(t, unix.Stat(r.dir+"/mnt", &stat))
	ratio, err := os.ReadFile(fmt.Sprintf("/sys/class/bdi/%d:%d/max_ratio", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	check(t, err)
	if strings.TrimSpace(string(ratio)) != "100" {
		t.Errorf("max_ratio is %q", ratio)
	}
}

func TestScatteredFaultsFetchLittle(t *testing.T) {
	r := newRig(t)
	want := random(1, 32*mib)
	base := r.put(want)
	// QEMU asks for huge pages, for which many kernels read 4 MiB at each fault.
	for name, advice := range map[string]int{"plain": unix.MADV_NORMAL, "huge": unix.MADV_HUGEPAGE} {
		memory := mapFile(t, r.open(name, pager.Memory, base), len(want), unix.MAP_SHARED)
		if err := unix.Madvise(memory, advice); err != nil && !errors.Is(err, unix.EINVAL) {
			t.Fatal(err)
		}
		const faults = 16
		for i := range faults {
			at := i*7%faults*2*mib + 33*page
			wantEqual(t, memory[at:at+8], want[at:at+8])
		}
		if got := r.stats(name).ReadBytes; got < faults*chunk || got > faults*96<<10 {
			t.Errorf("%s mapping: %d faults fetched %d bytes", name, faults, got)
		}
		wantEqual(t, memory[:3*mib], want[:3*mib])
	}
}

func TestForksShareOneFileUntilTheLastCloses(t *testing.T) {
	r := newRig(t)
	want := random(1, mib)
	base := r.put(want)
	a, b := r.open("a", pager.Shared, base), r.open("b", pager.Shared, base)
	other := r.open("other", pager.Shared, r.put(random(2, mib)))
	same := func(x, y *os.File) bool {
		xInfo, xErr := x.Stat()
		yInfo, yErr := y.Stat()
		check(t, errors.Join(xErr, yErr))
		return os.SameFile(xInfo, yInfo)
	}
	if !same(a, b) || same(a, other) {
		t.Fatal("volumes must share an inode exactly when they share a base")
	}
	if _, err := os.OpenFile(a.Name(), os.O_RDWR, 0); !errors.Is(err, unix.EROFS) {
		t.Errorf("opening for writing gave %v", err)
	}
	copy(mapFile(t, a, mib, unix.MAP_PRIVATE), "private")
	if r.stats("b").ReadBytes == 0 {
		t.Error("one fork's reads are missing from the other's statistics")
	}

	check(t, r.Client.Close(t.Context(), "a"))
	wantContent(t, b, 0, want)
	check(t, r.Client.Close(t.Context(), "b"))
	dropCache(t, b)
	if _, err := b.ReadAt(make([]byte, 1), mib-1); !errors.Is(err, unix.ESTALE) {
		t.Errorf("reading after the last close gave %v", err)
	}
	wantContent(t, r.open("a", pager.Shared, base), 0, want)
}

func TestNextForkFindsTheLastOnesPagesInTheKernel(t *testing.T) {
	r := newRig(t)
	want := random(1, mib)
	base := r.put(want)
	// fork returns how many chunks the kernel asked for.
	fork := func(id string, base store.Image, want []byte) int64 {
		before, err := r.Client.Cache(t.Context())
		f := r.open(id, pager.Shared, base)
		wantContent(t, f, 0, want)
		after, afterErr := r.Client.Cache(t.Context())
		check(t, errors.Join(err, afterErr, f.Close(), r.Client.Close(t.Context(), id)))
		return after.Hits + after.Misses - before.Hits - before.Misses
	}
	// The kernel may reclaim pages at any time, so one fork in a few must do.
	if first, later := fork("a", base, want), min(fork("b", base, want), fork("c", base, want), fork("d", base, want)); first == 0 || later > 0 {
		t.Errorf("the first fork read %d chunks, and the later ones %d", first, later)
	}
	for i := range 8 {
		other := random(uint64(i+2), page)
		fork(fmt.Sprint("other", i), r.put(other), other)
	}
	if fork("a", base, want) == 0 {
		t.Error("more than eight images linger")
	}
}

func TestScanLeavesTheWorkingSetInMemory(t *testing.T) {
	r := newRig(t)
	hot, cold := random(1, chunk), make([]byte, 128*mib)
	pattern.Fill(cold, 1)
	clear(cold[50*mib+1 : 51*mib+1])
	f := r.open("hot", pager.Disk, r.put(hot))
	wantContent(t, f, 0, hot)
	wantContent(t, r.open("cold", pager.Disk, r.put(cold)), 5, cold[5:])
	check(t, os.RemoveAll(r.storeDir+"/packs"))
	wantContent(t, f, 0, hot)
}

func TestDiffTakesPagesFromASharedMapping(t *testing.T) {
	r := newRig(t)
	want := random(1, 8*mib)
	base := r.put(want)
	memory := mapFile(t, r.open("vm.memory", pager.Shared, base), len(want), unix.MAP_PRIVATE)
	diff := r.open("vm.changes", pager.Diff, base)
	for _, m := range [][]byte{memory, want} {
		copy(m[5*page:], random(2, 3*page))
		clear(m[4*mib : 5*mib])
	}

	reconnect := r.cutOffStore()
	check(t, diff.Truncate(int64(len(want))))
	write(t, diff, memory[5*page:8*page], 5*page)
	write(t, diff, memory[4*mib:5*mib], 4*mib)
	check(t, diff.Sync())
	layer := r.seal("vm.changes")
	reconnect()
	r.wantImage(r.commit("vm.changes", layer).Image, want)

	// A full snapshot faults the rest in from the same mount, in the middle of the write.
	write(t, diff, memory, 0)
	if done := r.capture("vm.changes"); done.StoredBytes != 0 || done.ChangedBytes != 0 {
		t.Errorf("rewriting the same content gave %+v", done)
	}
	if got := r.stats("vm.changes").ReadBytes; got != 0 {
		t.Errorf("the diff fetched %d bytes", got)
	}
	if err := diff.Truncate(0); !errors.Is(err, unix.EPERM) {
		t.Errorf("changing the size gave %v", err)
	}
}

func TestTouchedFollowsDemandAndNotPrefetch(t *testing.T) {
	r := newRig(t)
	want := random(1, 4*mib)
	clear(want[100*chunk : 101*chunk])
	base := r.put(want)
	first := r.open("first", pager.Disk, base)
	for _, index := range []int{50, 7, 51, 100, 49, 7, 200} {
		wantContent(t, first, index*chunk+1, want[index*chunk+1:][:10])
	}
	learnt := []pager.Range{{Offset: 49 * chunk, Length: 3 * chunk}, {Offset: 7 * chunk, Length: chunk}, {Offset: 200 * chunk, Length: chunk}}
	if got := r.stats("first"); !slices.Equal(got.Touched, learnt) || got.ReadBytes != 5*chunk {
		t.Fatalf("got %+v, want %v", got, learnt)
	}

	r.Kill()
	r.start()
	outside := []pager.Range{{Offset: -1, Length: 5}, {Offset: 1 << 62, Length: 1 << 62}}
	second := r.open("second", pager.Disk, base, append(outside, learnt...)...)
	eventually(t, "the list is prefetched", func() bool { return r.stats("second").ReadBytes == 5*chunk })
	defer r.cutOffStore()()
	wantContent(t, second, 7*chunk, want[7*chunk:8*chunk])
	if got := r.stats("second").Touched; !slices.Equal(got, learnt[1:2]) {
		t.Errorf("got %v, want only what was read", got)
	}
}

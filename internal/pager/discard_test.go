package pager_test

import (
	"math"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

func (r *rig) watch(id string) pager.Watch {
	r.t.Helper()
	since, err := r.Client.Watch(r.t.Context(), id)
	check(r.t, err)
	return since
}

func TestDiscardClearsWholeChunksButThoseWrittenSinceTheWatch(t *testing.T) {
	r := newRig(t)
	for _, kind := range []pager.Kind{pager.Disk, pager.Diff} {
		id, want := string(kind), random(1, 3*mib)
		f := r.open(id, kind, r.put(want))
		change := func(seed uint64, offset int) {
			copy(want[offset:], random(seed, page))
			write(t, f, want[offset:][:page], offset)
		}
		change(2, 5*chunk)
		sealed, before := r.seal(id), append([]byte(nil), want...)
		since := r.watch(id)
		change(3, 9*chunk+page)
		free := []pager.Range{{Offset: chunk + 1, Length: 2 * mib}}
		check(t, r.Client.Discard(t.Context(), id, since, free))
		clear(want[2*chunk : 9*chunk])
		clear(want[10*chunk : chunk+2*mib])
		change(4, 20*chunk)

		r.wantImage(r.commit(id, sealed).Image, before)
		r.wantImage(r.capture(id).Image, want)
		wantContent(t, f, 0, want)

		check(t, r.Client.Discard(t.Context(), id, r.watch(id), free))
		if _, pending, err := r.Client.Pending(t.Context(), id); err != nil || pending != 2*chunk {
			t.Errorf("discarding again changed %d bytes (%v), want only the two chunks that were written", pending, err)
		}
	}
}

func TestAMappedWriteThatThePagerHasNotSeenOutlivesADiscard(t *testing.T) {
	r := newRig(t)
	f := r.open("memory", pager.Memory, r.put(random(1, mib)))
	memory, since := mapFile(t, f, mib, unix.MAP_SHARED), r.watch("memory")
	copy(memory[chunk:], random(2, chunk))
	check(t, r.Client.Discard(t.Context(), "memory", since, []pager.Range{{Length: mib}}))
	check(t, f.Sync())
	got, err := r.Store.ReadAll(t.Context(), r.capture("memory").Image)
	check(t, err)
	wantEqual(t, got[chunk:2*chunk], random(2, chunk))
	wantEqual(t, got[mib/2:], make([]byte, mib/2))
}

func TestDiscardRefusesAnEndedWatchAndBadRanges(t *testing.T) {
	r := newRig(t)
	want := random(1, mib)
	f, all := r.open("disk", pager.Disk, r.put(want)), []pager.Range{{Length: mib}}
	refuses := func(since pager.Watch, free []pager.Range) {
		t.Helper()
		if err := r.Client.Discard(t.Context(), "disk", since, free); !pager.Refused(err) {
			t.Errorf("discarding %v gave %v", free, err)
		}
	}
	refuses(0, all)
	replaced := r.watch("disk")
	r.watch("disk")
	refuses(replaced, all)
	for _, free := range [][]pager.Range{
		{{Offset: -chunk, Length: mib}}, {{Length: mib + 1}}, {{Offset: chunk, Length: math.MaxInt64}}, {{Length: -1}}, {all[0], all[0]},
	} {
		refuses(r.watch("disk"), free)
	}
	wantContent(t, f, 0, want)
}

func TestOccupiedCoversTheBaseAndWhatWasWritten(t *testing.T) {
	r, data := newRig(t), make([]byte, 80*mib)
	data[mib+1], data[70*mib] = 1, 1
	write(t, r.open("diff", pager.Diff, r.put(data)), random(1, page), 2*mib+chunk)
	want := []pager.Range{{Offset: mib, Length: 2 * mib}, {Offset: 70 * mib, Length: mib}}
	if got, err := r.Client.Occupied(t.Context(), "diff"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

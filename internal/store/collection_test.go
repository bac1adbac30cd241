package store

import (
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// condemn takes a collection as far as its barrier.
func condemn(t testing.TB, s *Store, roots ...Image) *Collection {
	t.Helper()
	c, err := s.BeginCollection(t.Context())
	check(t, err)
	for _, root := range roots {
		check(t, c.Mark(t.Context(), root))
	}
	check(t, errors.Join(c.Condemn(t.Context()), c.Compact(t.Context())))
	return c
}

func sweep(t testing.TB, c *Collection, late ...Image) Totals {
	t.Helper()
	for _, root := range late {
		check(t, c.Mark(t.Context(), root))
	}
	totals, err := c.Sweep(t.Context())
	check(t, errors.Join(err, c.Close(t.Context())))
	return totals
}

func collect(t testing.TB, s *Store, roots ...Image) Totals {
	t.Helper()
	return sweep(t, condemn(t, s, roots...))
}

func storeSize(t testing.TB, s *Store) (size int64) {
	for _, o := range names(t, s, packsPrefix) {
		size += o.size
	}
	return size
}

// wantWhole reads as a new process does, and with no search, so that every link must be right.
func wantWhole(t testing.TB, s *Store, im Image, want []byte) {
	t.Helper()
	cold := newStore()
	cold.backend, cold.remote = s.backend, s.remote
	check(t, cold.AddWrappingKeys([]string{testKey}))
	got, err := cold.ReadAll(WithoutSearch(context.Background()), im)
	check(t, errors.Join(err, cold.Check(WithoutSearch(context.Background()), im)))
	if !slices.Equal(got, want) {
		t.Fatal("the image's content has changed")
	}
}

// overwrite replaces the first count chunks.
func overwrite(t testing.TB, s *Store, im Image, data []byte, seed uint64, count int) (Image, []byte) {
	data = slices.Concat(random(seed, count*ChunkSize), data[count*ChunkSize:])
	var chunks []int64
	for i := range count {
		chunks = append(chunks, int64(i))
	}
	return update(t, s, im, data, chunks...).Image, data
}

func TestCollectionFreesWhatItSaysAndLeavesNothingBehind(t *testing.T) {
	testRepeatedCompaction(t, open(t, t.TempDir()))
}

func testRepeatedCompaction(t *testing.T, s *Store) {
	data := random(1, 2*mib)
	im := put(t, s, data)
	reader := newStore()
	reader.backend, reader.remote = s.backend, s.remote
	check(t, reader.AddWrappingKeys([]string{testKey}))
	// Each round kills most of what the last one kept, so the first pack's remains move again and again.
	for round, count := range []int{64, 96, 112, 120, 124} {
		im, data = overwrite(t, s, im, data, uint64(round+2), count)
		before := storeSize(t, s)
		totals := collect(t, s, im)
		if after := storeSize(t, s); totals.CompactedPacks != 1 || totals.Freed != before-after || after > 2*mib+mib/20 {
			t.Fatalf("round %d: the store went from %d to %d bytes, and reports %+v", round, before, after, totals)
		}
		wantWhole(t, s, im, data)
		wantContent(t, reader, im, data)
		if heirs, _ := s.heirsOf(t.Context(), chunkRef(t, s, im, 127).pack); len(heirs) != 1 || len(names(t, s, copiesPrefix)) > 2 {
			t.Fatalf("round %d: the links are %v", round, names(t, s, copiesPrefix))
		}
	}
	if totals := collect(t, s, im); totals.Freed != 0 || totals.CompactedPacks != 0 {
		t.Errorf("a second collection did more: %+v", totals)
	}
	collect(t, s)
	for _, prefix := range []string{packsPrefix, copiesPrefix, condemnedPrefix} {
		if left := names(t, s, prefix); len(left) > 0 {
			t.Errorf("%s still has %v", prefix, left)
		}
	}
}

func TestWritersAvoidCondemnedPacks(t *testing.T) {
	s, data := open(t, t.TempDir()), random(1, mib)
	root := put(t, s, data)
	unkept, changed := overwrite(t, s, root, data, 2, 3)
	canExtend := func(want bool) {
		t.Helper()
		if got, err := s.CanExtend(t.Context(), unkept, root); got != want || err != nil {
			t.Errorf("CanExtend gives %v (%v)", got, err)
		}
	}
	canExtend(true)
	c := condemn(t, reopen(t, s), root)
	canExtend(false)
	again := put(t, s, changed)
	if sweep(t, c).DeletedPacks != 1 {
		t.Error("the pack was not deleted")
	}
	canExtend(false)
	wantWhole(t, s, again, changed)
}

func TestPackIsSparedIfMoreOfItComesToBeNeeded(t *testing.T) {
	s, data := open(t, t.TempDir()), random(1, 2*mib)
	late := put(t, s, data)
	early, earlyData := overwrite(t, s, late, data, 2, 100)
	if totals := sweep(t, condemn(t, s, early), late); totals.CompactedPacks+totals.DeletedPacks != 0 {
		t.Errorf("got %+v", totals)
	}
	wantWhole(t, s, late, data)
	// The copies that were made in vain go next time, and the time after has nothing to do.
	collect(t, s, early, late)
	if totals := collect(t, s, early, late); totals.CompactedPacks != 0 || totals.SizeBefore > (128+100+4)*ChunkSize {
		t.Errorf("got %+v", totals)
	}
	wantWhole(t, s, late, data)
	wantWhole(t, s, early, earlyData)
}

func TestStalledCollectionDeletesNothingNeededWhenItWakes(t *testing.T) {
	s, data := open(t, t.TempDir()), random(1, 2*mib)
	im, data := overwrite(t, s, put(t, s, data), data, 2, 100)
	dead := random(3, mib)
	put(t, s, dead)
	stalled := condemn(t, reopen(t, s), im)
	collect(t, reopen(t, s), im)
	if left := names(t, s, condemnedPrefix); len(left) > 0 {
		t.Errorf("condemnations remain: %v", left)
	}
	revived := put(t, s, dead)
	collect(t, reopen(t, s), im, revived)
	sweep(t, stalled)
	wantWhole(t, s, im, data)
	wantWhole(t, s, revived, dead)
}

func TestCollectionReplacesADamagedPackOnlyIfItCan(t *testing.T) {
	for _, part := range []string{"chunk", "node"} {
		s, data := open(t, t.TempDir()), random(1, 2*mib)
		im := put(t, s, data)
		target := im.root
		if part == "chunk" {
			target = chunkRef(t, s, im, 5)
		}
		flipBit(t, s, target)
		wantDamage(t, s.Verify(t.Context(), im), ErrCorrupt, target.pack)

		c, err := reopen(t, s).BeginCollection(t.Context())
		check(t, err)
		wantDamage(t, c.Mark(t.Context(), im), ErrCorrupt, target.pack)
		check(t, errors.Join(c.Condemn(t.Context()), c.Compact(t.Context())))
		sweep(t, c)
		if len(names(t, s, packsPrefix)) != 1 {
			t.Fatalf("%s: the damaged pack was not left alone", part)
		}

		put(t, reopen(t, s), data) // garbage, but for the one good copy
		collect(t, reopen(t, s), im)
		collect(t, reopen(t, s), im)
		wantWhole(t, s, im, data)
		if damaged, err := s.Scrub(t.Context()); damaged != 0 || err != nil || len(names(t, s, damagedPrefix)) > 0 || storeSize(t, s) > 3*mib {
			t.Errorf("%s: %d damaged packs (%v) in %d bytes", part, damaged, err, storeSize(t, s))
		}
	}
}

func TestBlobSetMatchesAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set blobSet
		model := map[uint32]bool{}
		blob := func(i uint32) ref { return ref{place: place{offset: 10 * i}, length: 10} }
		for _, i := range rapid.SliceOf(rapid.Uint32Range(0, 20)).Draw(t, "blobs") {
			set.add(blob(i))
			model[i] = true
		}
		runs := 0
		for i := range uint32(22) {
			if set.has(blob(i)) != model[i] {
				t.Fatalf("blob %d: %v", i, set)
			}
			if model[i] && !model[i+1] {
				runs++
			}
		}
		if len(set.extents) != runs || set.count != int64(len(model)) {
			t.Fatalf("got %v", set)
		}
	})
}

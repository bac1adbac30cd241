package store

import (
	"os"
	"slices"
	"testing"
)

func TestCheckNoticesALostPackAtOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		harm func(path string, size int64) error
		want error
	}{
		"deleted":        {func(path string, _ int64) error { return os.Remove(path) }, ErrMissing},
		"emptied":        {func(path string, _ int64) error { return os.Truncate(path, 0) }, ErrCorrupt},
		"one byte short": {func(path string, size int64) error { return os.Truncate(path, size-1) }, ErrCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir())
			data := random(1, 2*mib)
			parent := put(t, s, data)
			data[0]++
			child := update(t, s, parent, data, 0).Image
			check(t, s.Check(t.Context(), child))

			pack := parent.root.pack
			_, size, err := s.backend.tail(t.Context(), pack.name(), 0)
			check(t, err)
			check(t, tc.harm(pathIn(s, pack.name()), size))
			wantDamage(t, s.Check(t.Context(), child), tc.want, pack)
			wantDamage(t, s.Verify(t.Context(), child), tc.want, pack)
			wantDamage(t, reopen(t, s).Check(t.Context(), child), tc.want, pack)

			// Storing the content again must not lean on the lost pack, and heals the child.
			again := put(t, s, data)
			if packs, err := s.packsUnder(t.Context(), again.root, 2); err != nil || slices.Contains(packs, pack) {
				t.Fatalf("the new image uses packs %v (%v)", packs, err)
			}
			check(t, s.Check(t.Context(), child))
			wantContent(t, reopen(t, s), child, data)
		})
	}
}

func TestFlippedBitIsFoundRememberedAndForgottenOnRepair(t *testing.T) {
	for _, part := range []string{"chunk", "node"} {
		t.Run(part, func(t *testing.T) {
			s := open(t, t.TempDir())
			data := random(1, mib)
			im := put(t, s, data)
			neighbour := put(t, s, data[:ChunkSize])
			target := im.root
			if part == "chunk" {
				target = chunkRef(t, s, im, 5)
			}
			check(t, s.Verify(t.Context(), im))

			flipBit(t, s, target)
			check(t, s.Check(t.Context(), im)) // it reads no data, so it cannot know yet
			wantDamage(t, s.Verify(t.Context(), im), ErrCorrupt, target.pack)
			other := reopen(t, s)
			wantDamage(t, other.Check(t.Context(), im), ErrCorrupt, target.pack)
			_, err := other.ReadAll(t.Context(), im)
			wantDamage(t, err, ErrCorrupt, target.pack)
			_, err = other.Chunks(t.Context(), im, 0, fanout)
			wantDamage(t, err, ErrCorrupt, target.pack)
			check(t, other.Check(t.Context(), neighbour))

			flipBit(t, s, target)
			check(t, other.Check(t.Context(), im))
			_, err = other.Chunks(t.Context(), im, 0, fanout)
			check(t, err)
			if marks := names(t, s, damagedPrefix); len(marks) != 0 {
				t.Errorf("marks remain: %v", marks)
			}
		})
	}
}

func TestDamageFoundElsewhereStopsDeduplication(t *testing.T) {
	s := open(t, t.TempDir())
	data := random(1, mib)
	im := put(t, s, data)
	bad := chunkRef(t, s, im, 5)
	flipBit(t, s, bad)
	wantDamage(t, reopen(t, s).Verify(t.Context(), im), ErrCorrupt, bad.pack)

	if rewritten := update(t, s, im, data, 5).Image; chunkRef(t, s, rewritten, 5).pack == bad.pack {
		t.Fatal("the new image points at the damaged chunk")
	}
	wantContent(t, reopen(t, s), im, data)
	check(t, s.Verify(t.Context(), im))
}

func TestUpdateFailsIfAPackItBorrowedFromGoes(t *testing.T) {
	s := open(t, t.TempDir())
	data := random(1, 3*ChunkSize)
	pack := put(t, s, data).root.pack
	_, err := s.Update(t.Context(), Zero(3*ChunkSize), []int64{0, 2}, func(p []byte, offset int64) error {
		copy(p, data[offset:])
		if offset > 0 {
			return s.backend.remove(t.Context(), pack.name())
		}
		return nil
	})
	wantDamage(t, err, ErrMissing, pack)
}

func TestImagesSurviveTheirBlobsMoving(t *testing.T) {
	s := open(t, t.TempDir())
	data := random(1, mib)
	im := put(t, s, data)
	holder := im.root.pack
	for range 2 {
		old, err := os.ReadFile(pathIn(s, holder.name()))
		check(t, err)
		index, err := s.index(t.Context(), holder)
		check(t, err)
		moved := newPackBuilder(nil, must(s.currentKey(t.Context())))
		for entry := range slices.Chunk(index, entrySize) {
			r, _ := index.find(holder, hash(entry))
			moved.add(r.hash, must(s.unseal(old[r.offset:][:r.length], r.place, new([]byte))))
		}
		check(t, s.backend.put(t.Context(), moved.id.name(), moved.finish()))
		check(t, s.backend.remove(t.Context(), holder.name()))
		holder = moved.id
		wantContent(t, s, im, data)
		check(t, s.Check(t.Context(), im))
	}

	for i := range 10 {
		put(t, s, random(uint64(i+2), 10))
	}
	cold := reopen(t, s)
	wantContent(t, cold, im, data)
	if cold.indexes.Len() != 1 {
		t.Errorf("a later reader searched %d packs, though the move was recorded", cold.indexes.Len())
	}
}

func TestAbsentStoreIsNotDamage(t *testing.T) {
	dir := t.TempDir() + "/store"
	s := open(t, dir)
	im := put(t, s, []byte("state"))
	check(t, os.Rename(dir, dir+".away"))
	_, readErr := s.ReadAll(t.Context(), im)
	_, putErr := s.Update(t.Context(), Zero(1), []int64{0}, func(p []byte, _ int64) error { p[0] = 1; return nil })
	for _, err := range []error{readErr, putErr, s.Check(t.Context(), im)} {
		if err == nil || IsDamage(err) {
			t.Errorf("got %v", err)
		}
	}
	check(t, os.Rename(dir+".away", dir))
	wantContent(t, s, im, []byte("state"))
}

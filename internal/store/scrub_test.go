package store

import "testing"

func TestScrubMakesAFlippedBitShowInAQuickCheck(t *testing.T) {
	s := open(t, t.TempDir())
	hurt, whole := put(t, s, random(1, 70*ChunkSize)), put(t, s, random(2, 3*ChunkSize))
	scrub := func(want int) {
		t.Helper()
		if damaged, err := s.Scrub(t.Context()); err != nil || damaged != want {
			t.Fatalf("the scrub found %d damaged packs (%v), want %d", damaged, err, want)
		}
	}
	scrub(0)

	r := chunkRef(t, s, hurt, 66)
	flipBit(t, s, r)
	check(t, s.Check(t.Context(), hurt))
	scrub(1)
	wantDamage(t, reopen(t, s).Check(t.Context(), hurt), ErrCorrupt, r.pack)
	check(t, s.Check(t.Context(), whole))
}

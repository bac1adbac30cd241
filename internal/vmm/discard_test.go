package vmm

import (
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func TestMemoryAboveTheGapIsDiscardedOnlyInAKnownLayout(t *testing.T) {
	const gib = 1 << 30
	low, high := guest.Extent{Start: gib, End: 3 * gib}, guest.Extent{Start: 4 * gib, End: 4*gib + 4096}
	for top, want := range map[int64][]guest.Extent{
		5 * gib:         {low, {Start: 3 * gib, End: 3*gib + 4096}},
		4*gib + 768<<20: {low},
	} {
		free := guest.Free{Top: top, Extents: []guest.Extent{low, {Start: 3 * gib, End: 3*gib + 4096}, high}}
		if got := inMemoryFile(free, 4*gib); !slices.Equal(got, want) {
			t.Errorf("with memory ending at %#x, got %v, want %v", top, got, want)
		}
	}
}

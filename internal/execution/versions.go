package execution

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// suit has the slot prepare a kept version of the VMM, if one took the snapshot. That discards a spare's.
func (s *slot) suit(ctx context.Context, from snapshot.Snapshot) {
	if !from.Live() || !slices.Contains(s.host.Offers.Kept, from.Platform.Version) {
		return
	}
	if s.machine != nil {
		// With no pager the removal is repeated later, and would take the new machine, which has the same ID.
		s.host.awaitNewPager(ctx)
		s.Release()
	}
	s.kept = from.Platform.Version
}

package ledger

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// notUndoneEffort is the most actions that are read to find a page of those that had an effect.
const notUndoneEffort = 10 * timelinePage

// NotUndone is Missed, for a guest that would be restored from c. It reads only the
// oldest, and counts the rest by their sequence numbers, whatever became of them.
func (l *Ledger) NotUndone(ctx context.Context, c *catalog.Checkpoint) (left api.NotUndone, _ error) {
	m, err := l.marksAt(ctx, c)
	if err != nil {
		return left, err
	}
	refs, unread := m.oldestUnseen(notUndoneEffort)
	var first []*record
	for len(refs) > 0 && len(first) < timelinePage {
		some := refs[:min(len(refs), timelinePage)]
		refs, unread = refs[len(some):], unread-len(some)
		found, err := l.records(ctx, some...)
		if err != nil {
			return left, err
		}
		for _, r := range found {
			if r.binds() {
				first = append(first, r)
			}
		}
	}
	left.Count, left.AtMost = len(first)+unread, unread > 0
	left.Actions, err = l.describe(ctx, first[:min(len(first), timelinePage)]...)
	return left, err
}

// oldestUnseen returns up to limit of the actions that m lacks, and how many it lacks.
func (m marks) oldestUnseen(limit int) (refs []ref, count int) {
	for i := len(m) - 1; i >= 0; i-- {
		f := m[i]
		for seq := f.Seen.nextAbsent(1); seq <= f.Head && len(refs) < limit; seq = f.Seen.nextAbsent(seq + 1) {
			refs = append(refs, ref{f.Family, seq})
		}
		count += int(f.Head)
		for _, seen := range f.Seen {
			count -= int(min(seen.to, f.Head+1) - min(max(seen.from, 1), f.Head+1))
		}
	}
	return refs, count
}

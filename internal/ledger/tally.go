package ledger

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A tally counts the actions that a guest has not seen, void ones aside.
type tally struct {
	all int
	// binding leaves out those that upstream turned down.
	binding int
}

func (t *tally) add(void, failed bool) {
	if void {
		return
	}
	t.all++
	if !failed {
		t.binding++
	}
}

// countUnseen reads nothing from the store, unless the archiver overtakes it.
func (l *Ledger) countUnseen(ctx context.Context, m marks) (t tally, _ error) {
	for _, f := range m {
		if f.Seen.nextAbsent(1) > f.Head {
			continue
		}
		frontier, err := l.readFrontier(ctx, f.Family)
		if err != nil {
			return t, err
		}
		if err := l.countArchived(ctx, f, min(frontier, f.Head), &t); err != nil {
			return t, err
		}
		for r, err := range l.unseen(ctx, marks{f}.from(ref{f.Family, frontier + 1})) {
			if err != nil {
				return t, err
			}
			t.add(false, r.Failed)
		}
	}
	return t, nil
}

// countArchived counts up to last. etcd's version of an action outranks its segment's.
func (l *Ledger) countArchived(ctx context.Context, f *familyMarks, last uint64, t *tally) error {
	next := ref{f.Family, f.Seen.nextAbsent(1)}
	if next.Seq > last {
		return nil
	}
	var inEtcd seqSet
	for item, err := range scanRange[record](ctx, l, next.key(), ref{f.Family, last + 1}.key()) {
		if err != nil {
			return err
		}
		if r := &item.value; !f.Seen.has(r.Seq) {
			inEtcd.add(r.Seq)
			t.add(r.State == api.ActionVoid, r.Failed)
		}
	}
	for item, err := range scanRange[archived](ctx, l, segmentKey(next), segmentKey(ref{f.Family, last + maxSegmentActions})) {
		if err != nil {
			return err
		}
		for s := &item.value; s.has(next) && next.Seq <= last; next.Seq = f.Seen.nextAbsent(next.Seq + 1) {
			if !inEtcd.has(next.Seq) {
				t.add(s.Void.has(next.Seq), s.Failed.has(next.Seq))
			}
		}
	}
	if next.Seq <= last {
		return lostSegment(next)
	}
	return nil
}

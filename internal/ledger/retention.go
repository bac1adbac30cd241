package ledger

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// expire removes the families that nothing has needed for their retention, and
// the marks of sessions that are gone.
func (l *Ledger) expire(ctx context.Context) error {
	// One revision for everything: a family must not slip between a checkpoint
	// that was just deleted and the fork that was just made from it.
	resp, err := l.txn(ctx, nil, gets([]string{quarantineKey}))
	if err != nil {
		return err
	}
	moment := clientv3.WithRev(resp.Header.Revision)
	var families []stored[family]
	for f, err := range scan[family](ctx, l, familyKey(""), moment) {
		if err != nil {
			return err
		}
		families = append(families, f)
	}
	needed, err := l.neededFamilies(ctx, families, moment)
	if err != nil {
		return err
	}
	retentions := map[string]api.Duration{}
	for owner, err := range scan[catalog.Ledger](ctx, l, l.cfg.Catalog.Ledgers.Prefix(), moment) {
		if err != nil {
			return err
		}
		retentions[owner.value.ID] = owner.value.Retention
	}
	var refused error
	for _, f := range families {
		err := l.age(ctx, f, needed[f.value.ID], retentions[f.value.LedgerID])
		if _, unread := errors.AsType[archiveError](err); unread || errors.Is(err, errFull) {
			refused = err // other families may still be deleted, which is what makes room
		} else if err != nil {
			return err
		}
	}
	return errors.Join(refused, l.removeStrayMarks(ctx, moment))
}

// removeStrayMarks is for the sessions whose records went without a call of
// Forget, as those that failed to start do. Marks are only made while their
// session has a record, so those found without one are never needed again.
func (l *Ledger) removeStrayMarks(ctx context.Context, moment clientv3.OpOption) error {
	keys := func(prefix string) ([]*mvccpb.KeyValue, error) {
		return l.readRange(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.WithKeysOnly(), moment)
	}
	sessions, err := keys(l.cfg.Catalog.Sessions.Prefix())
	if err != nil {
		return err
	}
	owned := map[string]bool{}
	for _, kv := range sessions {
		owned[marksKey(path.Base(string(kv.Key)))] = true
	}
	all, err := keys(marksKey(""))
	if err != nil {
		return err
	}
	var ops []clientv3.Op
	for _, kv := range all {
		if !owned[string(kv.Key)] {
			ops = append(ops, clientv3.OpDelete(string(kv.Key)))
		}
	}
	for part := range slices.Chunk(ops, batch) {
		_, err := l.txn(ctx, nil, part)
		if err != nil {
			return err
		}
	}
	return nil
}

// neededFamilies returns those with a session or a checkpoint, their ancestors,
// and those with a request in doubt, which time alone never settles. A command
// under once does not count: any guest can leave one unfinished.
func (l *Ledger) neededFamilies(ctx context.Context, families []stored[family], moment clientv3.OpOption) (map[string]bool, error) {
	type member struct {
		FamilyID string        `json:"family_id"`
		Marks    catalog.Marks `json:"marks"`
	}
	needed := map[string]bool{}
	for _, prefix := range []string{l.cfg.Catalog.Sessions.Prefix(), l.cfg.Catalog.Checkpoints.Prefix()} {
		for m, err := range scan[member](ctx, l, prefix, moment) {
			if err != nil {
				return nil, err
			}
			needed[m.value.FamilyID] = true
			// An independent fork has no family record until it first runs. Until
			// then only its marks name its ancestors.
			line, err := decodeMarks(m.value.Marks)
			if err != nil {
				return nil, err
			}
			for _, f := range line {
				if f.Head > 0 || f.Outbox != nil {
					needed[f.Family] = true
				}
			}
		}
	}
	for _, f := range families {
		if needed[f.value.ID] {
			for _, ancestor := range f.value.Ancestors {
				needed[ancestor.Family] = true
			}
		}
	}
	for item, err := range scan[outbox](ctx, l, root+"outboxes/", moment) {
		if err != nil {
			return nil, err
		}
		for _, lender := range item.value.Lenders {
			needed[lender] = needed[lender] || needed[item.value.Family]
		}
	}
	unsettled, err := l.unsettled(ctx)
	for _, r := range unsettled {
		needed[r.FamilyID] = needed[r.FamilyID] || !r.ByGuest
	}
	return needed, err
}

func (l *Ledger) age(ctx context.Context, before stored[family], needed bool, retention api.Duration) error {
	f := before.value
	f.Retention = cmp.Or(retention, f.Retention, api.DefaultRetention)
	switch {
	case needed:
		f.UnusedSince = time.Time{}
	case f.UnusedSince.IsZero():
		f.UnusedSince = time.Now().UTC()
	case time.Since(f.UnusedSince) >= f.Retention.Value():
		return l.purge(ctx, f)
	}
	if f.Retention == before.value.Retention && f.UnusedSince.Equal(before.value.UnusedSince) {
		return nil
	}
	_, err := l.txn(ctx, []clientv3.Cmp{unchanged(familyKey(f.ID), before.revision)}, []clientv3.Op{put(familyKey(f.ID), f)})
	return err
}

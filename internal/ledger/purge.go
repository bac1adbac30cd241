package ledger

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// purge deletes the family's own record last, so that one cut short is finished
// by the next. Its segments are then the collector's to free.
func (l *Ledger) purge(ctx context.Context, f family) error {
	for {
		kvs, err := l.read(ctx, frontierKey(f.ID))
		if err != nil {
			return err
		}
		if err := l.unindex(ctx, f, kvs[0] != nil); err != nil {
			return err
		}
		ops := []clientv3.Op{clientv3.OpDelete(frontierKey(f.ID)), clientv3.OpDelete(headKey(f.ID)), clientv3.OpDelete(familyKey(f.ID))}
		for _, kind := range []string{"actions/", "bodies/", "aliases/", "packed/aliases/", "waivers/", "segments/", "shelves/", "credits/", "proposals/", "outboxes/", "rulings/", "sent/"} {
			ops = append(ops, clientv3.OpDelete(root+kind+f.ID+"/", clientv3.WithPrefix()))
		}
		// The archiver may have moved something to where unindex had already looked.
		resp, err := l.txn(ctx, []clientv3.Cmp{unchanged(frontierKey(f.ID), kvs[0].GetModRevision())}, ops)
		if err != nil || resp.Succeeded {
			return err
		}
	}
}

// unindex removes a family's actions from the indexes that it shares with others.
func (l *Ledger) unindex(ctx context.Context, f family, hasArchive bool) error {
	var (
		ops  []clientv3.Op
		keys []string
	)
	flush := func() (err error) {
		if hasArchive {
			err = l.unpack(ctx, f.ID, keys)
		}
		// A packed key that is left names no action, so it is free all the same.
		if err == nil || errors.Is(err, errFull) {
			_, err = l.txn(ctx, nil, ops)
		}
		ops, keys = nil, nil
		return err
	}
	for item, err := range scan[record](ctx, l, root+"actions/"+f.ID+"/") {
		if err != nil {
			return err
		}
		r := &item.value
		ops = append(ops, clientv3.OpDelete(idKey(r.Project, r.ID)), clientv3.OpDelete(unsettledKey(r.Project, r.ID)))
		if r.KeySum != "" {
			// The key may have passed to another family's action since.
			key := declaredKey(r.LedgerID, r.KeySum)
			ours := clientv3.Compare(clientv3.Value(key), "=", string(put(key, r.ref()).ValueBytes()))
			ops, keys = append(ops, clientv3.OpTxn([]clientv3.Cmp{ours}, []clientv3.Op{clientv3.OpDelete(key)}, nil)), append(keys, key)
		}
		if len(ops) >= batch {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	for item, err := range scan[proposal](ctx, l, root+"proposals/"+f.ID+"/") {
		if err != nil {
			return err
		}
		ops = append(ops, clientv3.OpDelete(proposalIDKey(f.Project, item.value.ID)))
		if len(ops) >= batch {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	for item, err := range scan[archived](ctx, l, segmentPrefix(f.ID)) {
		if err != nil {
			return err
		}
		more, err := l.keysIn(ctx, &item.value)
		if err != nil && !api.HasCode(err, api.CodeDamaged) {
			return err
		}
		ops, keys = append(ops, clientv3.OpDelete(idRangeKey(f.Project, item.value.LastID))), append(keys, more...)
		if err := flush(); err != nil {
			return err
		}
	}
	return flush()
}

// keysIn returns where the declared keys of a segment's actions are.
func (l *Ledger) keysIn(ctx context.Context, s *archived) (keys []string, _ error) {
	for seq := s.First; seq <= s.Last; seq++ {
		r, err := l.recordIn(ctx, s, seq)
		if err != nil {
			return nil, err
		}
		if r.KeySum != "" {
			keys = append(keys, declaredKey(r.LedgerID, r.KeySum))
		}
	}
	return keys, nil
}

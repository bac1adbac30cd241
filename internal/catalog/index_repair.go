package catalog

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
)

// repairsAtOnce lets etcd sync many repairs to its disk together.
const repairsAtOnce = 32

// indexed is a Table of any kind.
type indexed interface {
	Prefix() string
	rebuild(context.Context) error
	apply(context.Context, *clientv3.Event) error
}

func (c *Catalog) tables() []indexed {
	return []indexed{c.Templates, c.Sessions, c.Checkpoints, c.Policies, c.Secrets, c.Ledgers, c.Tokens, c.Drills, c.Webhooks}
}

// entriesAt returns the entries of a stored record, which is nil if there is none.
func (t *Table[T, P]) entriesAt(kv *mvccpb.KeyValue) (keys []string, readable bool) {
	if kv == nil {
		return nil, true
	}
	record, err := t.Parse(kv)
	if err != nil {
		return []string{t.kind.clusterList(termUnreadable) + address(string(kv.Key))}, false
	}
	return t.entries(record), true
}

// repair gives the record at key the entries that it should have, and takes
// away those of suspects that it should not. kv is a guess at what is stored there.
func (t *Table[T, P]) repair(ctx context.Context, key string, kv *mvccpb.KeyValue, suspects []string) error {
	for {
		err := t.repairAs(ctx, key, kv, suspects)
		if !errors.Is(err, errRaced) {
			return err
		}
		latest, err := getEach(ctx, t.etcd, []string{key})
		if err != nil {
			return err
		}
		kv = latest[0]
	}
}

// repairAs changes nothing, and returns errRaced, unless kv is what is stored.
func (t *Table[T, P]) repairAs(ctx context.Context, key string, kv *mvccpb.KeyValue, suspects []string) error {
	wanted, readable := t.entriesAt(kv)
	if !readable {
		suspects = nil // they are all that is known of it, such as its host
	}
	keys := slices.Concat(wanted, without(suspects, wanted))
	found, err := getEach(ctx, t.etcd, keys)
	if err != nil {
		return err
	}
	var ops []clientv3.Op
	for i, entry := range keys {
		switch {
		case i < len(wanted) && !current(entry, found[i].GetModRevision(), kv):
			ops = append(ops, clientv3.OpPut(entry, entryValue))
		case i >= len(wanted) && found[i] != nil:
			ops = append(ops, clientv3.OpDelete(entry))
		}
	}
	for some := range slices.Chunk(ops, maxOps-1) {
		change := txn{ops: some}
		change.require(clientv3.Compare(clientv3.ModRevision(key), "=", kv.GetModRevision()), errRaced)
		if err := change.commit(ctx, t.etcd); err != nil {
			return err
		}
	}
	return nil
}

// current reports whether an entry that was last written at revision, which is 0
// if it is absent, needs no write for its record's sake.
func current(entry string, revision int64, record *mvccpb.KeyValue) bool {
	return revision >= record.ModRevision || revision > 0 && !watched(entry)
}

// apply repairs what one write or deletion of a record may have left undone.
func (t *Table[T, P]) apply(ctx context.Context, event *clientv3.Event) error {
	kv := event.Kv
	if event.Type == mvccpb.DELETE {
		kv = nil
	} else if hasReceipt(kv) && (event.PrevKv == nil || hasReceipt(event.PrevKv)) {
		return nil
	}
	before, _ := t.entriesAt(event.PrevKv)
	after, _ := t.entriesAt(kv)
	if slices.Equal(before, after) && !slices.ContainsFunc(after, watched) {
		return nil
	}
	return t.repair(ctx, string(event.Kv.Key), kv, before)
}

// rebuild compares every record with every entry, and repairs what differs.
func (t *Table[T, P]) rebuild(ctx context.Context) error {
	unclaimed := map[string]int64{}
	for kv, err := range t.walker.each(ctx, under(t.kind.indexPrefix()), clientv3.WithKeysOnly()) {
		if err != nil {
			return err
		}
		unclaimed[string(kv.Key)] = kv.ModRevision
	}
	repairs, ctx := errgroup.WithContext(ctx)
	repairs.SetLimit(repairsAtOnce)
	for kv, err := range t.walker.each(ctx, under(t.Prefix())) {
		if err != nil {
			return errors.Join(repairs.Wait(), err)
		}
		wanted, _ := t.entriesAt(kv)
		if slices.ContainsFunc(wanted, func(entry string) bool { return !current(entry, unclaimed[entry], kv) }) {
			repairs.Go(func() error { return t.repair(ctx, string(kv.Key), kv, nil) })
		}
		for _, entry := range wanted {
			delete(unclaimed, entry)
		}
	}
	for entry := range unclaimed {
		repairs.Go(func() error { return t.repair(ctx, t.Prefix()+address(entry), nil, []string{entry}) })
	}
	return repairs.Wait()
}

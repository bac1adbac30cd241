package ledger

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// packBatch is how many pointers one transaction moves. Each takes two comparisons.
const packBatch = 40

// bucket holds packed pointers: by family, and then by the rest of the sum, an action's number.
type bucket map[string]map[string]uint64

func (b bucket) get(key string) ref {
	for family, names := range b {
		if seq, ok := names[nameInBucket(key)]; ok {
			return ref{family, seq}
		}
	}
	return ref{}
}

func (b bucket) set(key string, to ref) {
	b.remove(key)
	if b[to.Family] == nil {
		b[to.Family] = map[string]uint64{}
	}
	b[to.Family][nameInBucket(key)] = to.Seq
}

func (b bucket) remove(key string) {
	for family, names := range b {
		delete(names, nameInBucket(key))
		if len(names) == 0 {
			delete(b, family)
		}
	}
}

// bucketEdit is buckets that have been read to be changed, by their keys.
type bucketEdit map[string]stored[bucket]

// readBuckets returns the buckets of up to packBatch pointers.
func (l *Ledger) readBuckets(ctx context.Context, pointers []string) (bucketEdit, error) {
	keys := make([]string, len(pointers))
	for i, key := range pointers {
		keys[i] = bucketKey(key)
	}
	kvs, err := l.read(ctx, keys...)
	edit := bucketEdit{}
	for i, kv := range kvs {
		b := bucket{}
		err = errors.Join(err, decode(kv, &b))
		edit[keys[i]] = stored[bucket]{value: b, revision: kv.GetModRevision()}
	}
	return edit, err
}

func (e bucketEdit) of(pointer string) bucket { return e[bucketKey(pointer)].value }

func (e bucketEdit) save() (when []clientv3.Cmp, ops []clientv3.Op) {
	for key, b := range e {
		op := clientv3.OpDelete(key)
		if len(b.value) > 0 {
			op = put(key, b.value)
		}
		when, ops = append(when, unchanged(key, b.revision)), append(ops, op)
	}
	return when, ops
}

// pack moves loose pointers into their buckets.
func (m *move) pack(ctx context.Context, loose []stored[ref]) error {
	for part := range slices.Chunk(loose, packBatch) {
		keys := make([]string, len(part))
		for i, p := range part {
			keys[i] = p.key
		}
		edit, err := m.l.readBuckets(ctx, keys)
		if err != nil {
			return err
		}
		for _, p := range part {
			edit.of(p.key).set(p.key, p.value)
		}
		when, ops := edit.save()
		for _, p := range part {
			when, ops = append(when, unchanged(p.key, p.revision)), append(ops, clientv3.OpDelete(p.key))
		}
		if err := m.commit(ctx, m.frontier, when, ops); err != nil {
			return err
		}
	}
	return nil
}

// unpack removes those of the packed declared keys that still name a family's actions.
func (l *Ledger) unpack(ctx context.Context, family string, keys []string) error {
	for len(keys) > 0 {
		part := keys[:min(len(keys), packBatch)]
		edit, err := l.readBuckets(ctx, part)
		if err != nil {
			return err
		}
		for _, key := range part {
			if edit.of(key).get(key).Family == family {
				edit.of(key).remove(key)
			}
		}
		when, ops := edit.save()
		resp, err := l.txn(ctx, when, ops)
		if err != nil {
			return err
		}
		if resp.Succeeded {
			keys = keys[len(part):]
		}
	}
	return nil
}

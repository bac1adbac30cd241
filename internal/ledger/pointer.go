package ledger

import (
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// unsharedDigits is how much of a sum is not in its bucket's name. That leaves
// 65,536 buckets for a ledger's declared keys, and for a family's aliases.
const unsharedDigits = 28

// A pointer is what a declared key or an alias names. It is written loose, as a
// key of its own, and the archiver packs it into a bucket. A loose one is the later.
type pointer struct {
	key string
	// to is zero if it names nothing.
	to            ref
	loose, packed int64 // revisions
}

func bucketKey(key string) string {
	return root + "packed/" + strings.TrimPrefix(key[:len(key)-unsharedDigits], root)
}

func nameInBucket(key string) string { return key[len(key)-unsharedDigits:] }

// pointerKeys returns what must be read, at one moment, for parsePointer.
func pointerKeys(key string) []string { return []string{key, bucketKey(key)} }

func parsePointer(key string, kvs []*mvccpb.KeyValue) (pointer, error) {
	p := pointer{key: key, loose: kvs[0].GetModRevision(), packed: kvs[1].GetModRevision()}
	if kvs[0] != nil {
		err := decode(kvs[0], &p.to)
		return p, err
	}
	var b bucket
	err := decode(kvs[1], &b)
	p.to = b.get(key)
	return p, err
}

func (l *Ledger) readPointer(ctx context.Context, key string) (pointer, error) {
	kvs, err := l.read(ctx, pointerKeys(key)...)
	if err != nil {
		return pointer{}, err
	}
	return parsePointer(key, kvs)
}

// unchanged compares the bucket too. A pointer that was written and packed since
// it was read has left its own key as absent as it was.
func (p pointer) unchanged() []clientv3.Cmp {
	return []clientv3.Cmp{unchanged(p.key, p.loose), unchanged(bucketKey(p.key), p.packed)}
}

// follow returns the action that p names, or nil.
func (l *Ledger) follow(ctx context.Context, p pointer) (*record, error) {
	if p.to == (ref{}) {
		return nil, nil
	}
	found, err := l.records(ctx, p.to)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	root          = "/cairn/ledger/"
	quarantineKey = root + "quarantine"
	doubtedKey    = root + "doubted"
	// batch stays under etcd's 128 operations a transaction.
	batch = 100
)

// ref is where an action is.
type ref struct {
	Family string `json:"family"`
	Seq    uint64 `json:"seq"`
}

func (r ref) key() string { return fmt.Sprintf("%sactions/%s/%016x", root, r.Family, r.Seq) }
func (r ref) bodyKey(name string) string {
	return fmt.Sprintf("%sbodies/%s/%016x/%s", root, r.Family, r.Seq, name)
}

func familyKey(family string) string         { return root + "families/" + family }
func headKey(family string) string           { return root + "heads/" + family }
func aliasKey(family, sum string) string     { return root + "aliases/" + family + "/" + sum }
func waiverKey(family, id string) string     { return root + "waivers/" + family + "/" + id }
func declaredKey(ledger, sum string) string  { return root + "keys/" + ledger + "/" + sum }
func idKey(project, id string) string        { return root + "ids/" + project + "/" + id }
func unsettledKey(project, id string) string { return root + "unsettled/" + project + "/" + id }
func marksKey(session string) string         { return root + "marks/" + session }

// unchanged holds while key is at revision, which is 0 for a key that is absent.
func unchanged(key string, revision int64) clientv3.Cmp {
	// clientv3.Compare would copy it by reflection. Equality is the default.
	c := clientv3.ModRevision(key)
	c.GetCompare().TargetUnion = &etcdserverpb.Compare_ModRevision{ModRevision: revision}
	return c
}

// errFull is for a put that etcd had no room for. It never refuses a deletion.
var errFull error = api.Errorf(api.CodeUnavailable, "etcd is full: if that lasts, purge sessions and checkpoints, and see hostd's log")

// txn runs one transaction, which may share its revision with others. After an
// error it may or may not have committed.
func (l *Ledger) txn(ctx context.Context, when []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Call)
	defer cancel()
	resp, err := l.commits.Commit(ctx, l.cfg.Catalog.Etcd, when, then, otherwise)
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return nil, errFull
	}
	if err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
	}
	return resp, nil
}

// read returns the values at keys, all from one moment, with nil for each that
// is absent.
func (l *Ledger) read(ctx context.Context, keys ...string) ([]*mvccpb.KeyValue, error) {
	resp, err := l.txn(ctx, nil, gets(keys))
	if err != nil {
		return nil, err
	}
	return firsts(resp), nil
}

func gets(keys []string) []clientv3.Op {
	ops := make([]clientv3.Op, len(keys))
	for i, key := range keys {
		ops[i] = clientv3.OpGet(key)
	}
	return ops
}

func firsts(resp *clientv3.TxnResponse) []*mvccpb.KeyValue {
	found := make([]*mvccpb.KeyValue, len(resp.Responses))
	for i, r := range resp.Responses {
		if kvs := r.GetResponseRange().GetKvs(); len(kvs) > 0 {
			found[i] = kvs[0]
		}
	}
	return found
}

func (l *Ledger) readRange(ctx context.Context, from, to string, opts ...clientv3.OpOption) ([]*mvccpb.KeyValue, error) {
	resp, err := l.txn(ctx, nil, []clientv3.Op{clientv3.OpGet(from, append(opts, clientv3.WithRange(to))...)})
	if err != nil {
		return nil, err
	}
	return resp.Responses[0].GetResponseRange().GetKvs(), nil
}

// scan ranges over the values under prefix. It stops after an error.
func scan[T any](ctx context.Context, l *Ledger, prefix string, opts ...clientv3.OpOption) iter.Seq2[stored[T], error] {
	return scanRange[T](ctx, l, prefix, clientv3.GetPrefixRangeEnd(prefix), opts...)
}

func scanRange[T any](ctx context.Context, l *Ledger, first, end string, opts ...clientv3.OpOption) iter.Seq2[stored[T], error] {
	return func(yield func(stored[T], error) bool) {
		for from := first; ; {
			kvs, err := l.readRange(ctx, from, end, append(opts, clientv3.WithLimit(batch))...)
			if err != nil {
				yield(stored[T]{}, err)
				return
			}
			for _, kv := range kvs {
				item := stored[T]{key: string(kv.Key), revision: kv.ModRevision, bytes: len(kv.Key) + len(kv.Value)}
				if err := decode(kv, &item.value); !yield(item, err) || err != nil {
					return
				}
			}
			if len(kvs) < batch {
				return
			}
			from = string(kvs[batch-1].Key) + "\x00"
		}
	}
}

type stored[T any] struct {
	value    T
	revision int64
	// A scan also gives these.
	key   string
	bytes int
}

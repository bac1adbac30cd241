package catalog

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxRecordBytes stays clear of etcd's limit of 1.5 MiB on a request.
const maxRecordBytes = 1 << 20

// maxOps is etcd's default limit on the operations, or conditions, of a transaction.
const maxOps = 128

// errRaced means that another writer came first, so the caller reads again.
var errRaced = errors.New("raced with another writer")

// txn is a transaction that can say which of its conditions failed.
type txn struct {
	conditions []clientv3.Cmp
	failures   []error
	ops        []clientv3.Op
	// index has the operations on index entries.
	index []clientv3.Op
	err   error
	// wasFull is set if a deletion was tried a second time, without its events.
	wasFull bool
}

func absent(key string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
}

func (t *txn) require(condition clientv3.Cmp, otherwise error) {
	t.conditions = append(t.conditions, condition)
	t.failures = append(t.failures, otherwise)
}

func (t *txn) put(key string, value any, opts ...clientv3.OpOption) {
	encoded, err := Encode(value)
	if len(encoded) > maxRecordBytes {
		err = api.Errorf(api.CodeTooLarge, "the object takes %d bytes, and the limit is %d", len(encoded), maxRecordBytes)
	}
	t.err = errors.Join(t.err, err)
	t.ops = append(t.ops, clientv3.OpPut(key, encoded, opts...))
}

func (t *txn) delete(key string) { t.ops = append(t.ops, clientv3.OpDelete(key)) }

// allOps fits the index's operations in beside the rest. Replacing every label
// takes more than maxOps, but etcd lets each nested transaction have as many as
// the outer one leaves over.
func (t *txn) allOps() []clientv3.Op {
	// The probes in commitAt are nested too, and need one left over.
	if len(t.ops)+len(t.index) < maxOps {
		return slices.Concat(t.ops, t.index)
	}
	for nested := 1; ; nested++ {
		room := maxOps - max(len(t.ops)+nested, len(t.conditions)+1) // a mandate adds a condition
		if room <= 0 {
			return t.ops // a policy with a hundred secrets, whose entries are left to FollowIndex
		}
		if nested*room >= len(t.index) {
			ops := slices.Clone(t.ops)
			for some := range slices.Chunk(t.index, room) {
				ops = append(ops, clientv3.OpTxn(nil, some, nil))
			}
			return ops
		}
	}
}

// commit returns the error given for the first condition that does not hold.
func (t *txn) commit(ctx context.Context, etcd *clientv3.Client) error {
	_, err := t.commitAt(ctx, etcd)
	return err
}

func (t *txn) commitAt(ctx context.Context, etcd *clientv3.Client) (revision int64, err error) {
	if t.err != nil {
		return 0, t.err
	}
	probes := make([]clientv3.Op, len(t.conditions))
	for i, condition := range t.conditions {
		probes[i] = clientv3.OpTxn([]clientv3.Cmp{condition}, nil, nil)
	}
	// A caller that leaves now must still learn whether the change was made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	resp, wasFull, err := commitMakingRoom(ctx, etcd, t.conditions, t.allOps(), probes)
	t.wasFull = wasFull
	if err != nil {
		return 0, unavailable(err)
	}
	if resp.Succeeded {
		return resp.Header.Revision, nil
	}
	for i, probe := range resp.Responses {
		if !probe.GetResponseTxn().Succeeded {
			return 0, t.failures[i]
		}
	}
	return 0, errRaced
}

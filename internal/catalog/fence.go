package catalog

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

var errFenced = errors.New("this host no longer runs the job, so its change was refused")

// A fence is a key, and the revision at which it was created.
type fence struct {
	key      string
	revision int64
}

type fenceKey struct{}

// Fenced returns a context whose transactions fail, and change nothing, once the
// key that was created at revision is gone.
func Fenced(ctx context.Context, key string, revision int64) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence{key, revision})
}

// IsFenced reports whether ctx carries a fence.
func IsFenced(ctx context.Context) bool { return ctx.Value(fenceKey{}) != nil }

// Commit runs one transaction, behind the fence that ctx carries, if any. The
// operations in otherwise must only read.
func Commit(ctx context.Context, etcd *clientv3.Client, when []clientv3.Cmp, then, otherwise []clientv3.Op) (*clientv3.TxnResponse, error) {
	f, fenced := ctx.Value(fenceKey{}).(fence)
	if fenced {
		when = append(slices.Clip(when), clientv3.Compare(clientv3.CreateRevision(f.key), "=", f.revision))
		otherwise = append(slices.Clip(otherwise), clientv3.OpGet(f.key))
	}
	resp, err := etcd.Txn(ctx).If(when...).Then(then...).Else(otherwise...).Commit()
	if err != nil || !fenced || resp.Succeeded {
		return resp, err
	}
	last := len(resp.Responses) - 1
	found := resp.Responses[last].GetResponseRange().GetKvs()
	if len(found) == 0 || found[0].CreateRevision != f.revision {
		return nil, errFenced
	}
	resp.Responses = resp.Responses[:last]
	return resp, nil
}

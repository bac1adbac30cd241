package catalog

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

var errNoMandate = errors.New("this host no longer runs the job, so its change was refused")

// A mandate is the key that won an election, and the revision at which it was created.
type mandate struct {
	key      string
	revision int64
}

type mandateKey struct{}

// WithMandate returns a context whose transactions fail, and change nothing, once the
// key that was created at revision is gone.
func WithMandate(ctx context.Context, key string, revision int64) context.Context {
	return context.WithValue(ctx, mandateKey{}, mandate{key, revision})
}

// HasMandate reports whether ctx carries a mandate.
func HasMandate(ctx context.Context) bool { return ctx.Value(mandateKey{}) != nil }

// Commit runs one transaction, under the mandate that ctx carries, if any. The
// operations in otherwise must only read.
func Commit(ctx context.Context, etcd *clientv3.Client, when []clientv3.Cmp, then, otherwise []clientv3.Op) (*clientv3.TxnResponse, error) {
	m, mandated := ctx.Value(mandateKey{}).(mandate)
	if mandated {
		when = append(slices.Clip(when), clientv3.Compare(clientv3.CreateRevision(m.key), "=", m.revision))
		otherwise = append(slices.Clip(otherwise), clientv3.OpGet(m.key))
	}
	resp, err := etcd.Txn(ctx).If(when...).Then(then...).Else(otherwise...).Commit()
	if err != nil || !mandated || resp.Succeeded {
		return resp, err
	}
	last := len(resp.Responses) - 1
	found := resp.Responses[last].GetResponseRange().GetKvs()
	if len(found) == 0 || found[0].CreateRevision != m.revision {
		return nil, errNoMandate
	}
	resp.Responses = resp.Responses[:last]
	return resp, nil
}

package etcd

import (
	"context"
	"errors"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrWentBack means that etcd is at an earlier revision than it has been seen at.
var ErrWentBack = errors.New("etcd has gone back in time")

// A Guard compares the revision of each answer with the latest one seen before
// the call. From the first that has gone back, it fails every call, so nothing is
// decided on data that lacks the latest writes. It is safe for concurrent use.
type Guard struct {
	// Client has its Get and Txn guarded, and works as long as the one it wraps.
	Client *clientv3.Client

	kv       clientv3.KV
	seen     atomic.Int64
	wentBack atomic.Bool
}

// NewGuard guards an etcd that is known to have reached the revision seen.
func NewGuard(client *clientv3.Client, seen int64) *Guard {
	g := &Guard{Client: clientv3.NewCtxClient(client.Ctx()), kv: client.KV}
	g.Client.KV, g.Client.Lease, g.Client.Watcher = guardedKV{client.KV, g}, client.Lease, client.Watcher
	g.Client.Cluster, g.Client.Maintenance = client.Cluster, client.Maintenance
	g.seen.Store(seen)
	return g
}

// Seen returns the latest revision that etcd has answered with.
func (g *Guard) Seen() int64 { return g.seen.Load() }

// WentBack reports whether the guard is failing every call.
func (g *Guard) WentBack() bool { return g.wentBack.Load() }

// call guards do, which returns the revision of its answer.
func (g *Guard) call(ctx context.Context, do func() (int64, error)) error {
	if g.WentBack() {
		return ErrWentBack
	}
	before := g.Seen()
	revision, err := do()
	if err != nil {
		return err
	}
	if revision < before {
		return g.confirm(ctx, before)
	}
	for seen := before; seen < revision; seen = g.Seen() {
		g.seen.CompareAndSwap(seen, revision)
	}
	return nil
}

// confirm asks the leader. A member that merely lags may answer some calls by
// itself, such as a transaction that only compares.
func (g *Guard) confirm(ctx context.Context, seen int64) error {
	resp, err := g.kv.Get(ctx, "/cairn/", clientv3.WithCountOnly())
	if err != nil || resp.Header.Revision >= seen {
		return err
	}
	g.wentBack.Store(true)
	return ErrWentBack
}

type guardedKV struct {
	clientv3.KV
	guard *Guard
}

func (kv guardedKV) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (resp *clientv3.GetResponse, _ error) {
	err := kv.guard.call(ctx, func() (_ int64, err error) {
		resp, err = kv.KV.Get(ctx, key, opts...)
		if err != nil {
			return 0, err
		}
		return resp.Header.Revision, nil
	})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func (kv guardedKV) Txn(ctx context.Context) clientv3.Txn {
	return guardedTxn{ctx, kv.KV.Txn(ctx), kv.guard}
}

type guardedTxn struct {
	ctx   context.Context
	txn   clientv3.Txn
	guard *Guard
}

func (t guardedTxn) If(when ...clientv3.Cmp) clientv3.Txn {
	return guardedTxn{t.ctx, t.txn.If(when...), t.guard}
}

func (t guardedTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	return guardedTxn{t.ctx, t.txn.Then(ops...), t.guard}
}

func (t guardedTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	return guardedTxn{t.ctx, t.txn.Else(ops...), t.guard}
}

func (t guardedTxn) Commit() (resp *clientv3.TxnResponse, _ error) {
	err := t.guard.call(t.ctx, func() (_ int64, err error) {
		resp, err = t.txn.Commit()
		if err != nil {
			return 0, err
		}
		return resp.Header.Revision, nil
	})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

package gatewaytest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Fault is what happens to one commit.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	// Refused fails without committing.
	Refused
	// ReplyLost commits, and then fails.
	ReplyLost
	// Delayed fails, and commits a little later.
	Delayed
)

var errCut = errors.New("the link to etcd is cut")

// Link is a host's connection to etcd, which a test can cut or disturb.
type Link struct {
	clientv3.KV
	client *clientv3.Client

	// Down fails every call.
	Down atomic.Bool
	// Commits and Reads count the calls that were let through.
	Commits, Reads atomic.Int64
	// Shared counts the commits that were tried for several transactions at once.
	Shared atomic.Int64

	disturb atomic.Pointer[func(keys []string) Fault]
	// alive is held by each call, so that none is under way after kill.
	alive sync.RWMutex
	dead  bool
}

func newLink(etcd *clientv3.Client) *Link {
	l := &Link{KV: etcd.KV, client: clientv3.NewCtxClient(etcd.Ctx())}
	l.client.KV, l.client.Watcher, l.client.Lease = l, etcd.Watcher, etcd.Lease
	return l
}

// Disturb has choose decide the fate of each commit, given the keys it writes.
func (l *Link) Disturb(choose func(keys []string) Fault) { l.disturb.Store(&choose) }

func (l *Link) kill() {
	l.alive.Lock()
	defer l.alive.Unlock()
	l.dead = true
}

func through[T any](l *Link, count *atomic.Int64, call func() (*T, error)) (*T, error) {
	l.alive.RLock()
	defer l.alive.RUnlock()
	if l.dead || l.Down.Load() {
		return nil, errCut
	}
	count.Add(1)
	return call()
}

// Get is clientv3.KV's.
func (l *Link) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return through(l, &l.Reads, func() (*clientv3.GetResponse, error) { return l.KV.Get(ctx, key, opts...) })
}

// Txn is clientv3.KV's.
func (l *Link) Txn(ctx context.Context) clientv3.Txn { return &txn{link: l, ctx: ctx} }

type txn struct {
	link            *Link
	ctx             context.Context
	when            []clientv3.Cmp
	then, otherwise []clientv3.Op
}

func (t *txn) If(when ...clientv3.Cmp) clientv3.Txn { t.when = when; return t }
func (t *txn) Then(ops ...clientv3.Op) clientv3.Txn { t.then = ops; return t }
func (t *txn) Else(ops ...clientv3.Op) clientv3.Txn { t.otherwise = ops; return t }

func (t *txn) run(ctx context.Context, count *atomic.Int64) (*clientv3.TxnResponse, error) {
	return through(t.link, count, func() (*clientv3.TxnResponse, error) {
		return t.link.KV.Txn(ctx).If(t.when...).Then(t.then...).Else(t.otherwise...).Commit()
	})
}

// written returns the keys that a transaction may write, with those of the ones nested in it.
func written(branches ...[]clientv3.Op) (keys []string) {
	for _, ops := range branches {
		for _, op := range ops {
			if op.IsTxn() {
				_, then, otherwise := op.Txn()
				keys = append(keys, written(then, otherwise)...)
			} else if !op.IsGet() {
				keys = append(keys, string(op.KeyBytes()))
			}
		}
	}
	return keys
}

func (t *txn) Commit() (*clientv3.TxnResponse, error) {
	keys := written(t.then, t.otherwise)
	if len(keys) == 0 {
		return t.run(t.ctx, &t.link.Reads)
	}
	if len(t.then) > 0 && t.then[0].IsTxn() {
		t.link.Shared.Add(1)
	}
	fault := Healthy
	if choose := t.link.disturb.Load(); choose != nil {
		fault = (*choose)(keys)
	}
	switch fault {
	case Healthy:
		return t.run(t.ctx, &t.link.Commits)
	case ReplyLost:
		_, _ = t.run(t.ctx, &t.link.Commits)
	case Delayed:
		time.AfterFunc(20*time.Millisecond, func() { _, _ = t.run(context.Background(), &t.link.Commits) })
	}
	return nil, context.DeadlineExceeded
}

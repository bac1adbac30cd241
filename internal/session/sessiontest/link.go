package sessiontest

import (
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A Link is a host's way to etcd. It is safe for concurrent use.
type Link struct {
	// Client is for AddHost.
	Client *clientv3.Client

	mu sync.Mutex
	// mended is nil unless the link is cut.
	mended chan struct{}
	broken bool
}

// NewLink returns one that works.
func NewLink(etcd *clientv3.Client) *Link {
	l := &Link{Client: clientv3.NewCtxClient(etcd.Ctx())}
	l.Client.KV, l.Client.Lease, l.Client.Watcher = linkKV{etcd.KV, l}, linkLease{etcd.Lease, l}, linkWatcher{etcd.Watcher, l}
	return l
}

// Cut holds back all calls, and the answers to those under way.
func (l *Link) Cut() { l.set(make(chan struct{}), false) }

// Break fails them, so that a hostd which is then killed can give up none of its leases.
func (l *Link) Break() { l.set(nil, true) }

// Mend undoes either.
func (l *Link) Mend() { l.set(nil, false) }

func (l *Link) set(mended chan struct{}, broken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mended != nil {
		close(l.mended)
	}
	l.mended, l.broken = mended, broken
}

func (l *Link) pass(ctx context.Context) error {
	for {
		l.mu.Lock()
		mended, broken := l.mended, l.broken
		l.mu.Unlock()
		switch {
		case broken:
			return context.DeadlineExceeded
		case mended == nil:
			return nil
		}
		select {
		case <-mended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func carry[T any](ctx context.Context, l *Link, call func() (*T, error)) (*T, error) {
	if err := l.pass(ctx); err != nil {
		return nil, err
	}
	answer, failure := call()
	if err := l.pass(ctx); err != nil {
		return nil, err
	}
	return answer, failure
}

type linkKV struct {
	clientv3.KV
	link *Link
}

func (kv linkKV) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return carry(ctx, kv.link, func() (*clientv3.GetResponse, error) { return kv.KV.Get(ctx, key, opts...) })
}

func (kv linkKV) Txn(ctx context.Context) clientv3.Txn {
	return &gatheredTxn{commit: func(t *gatheredTxn) (*clientv3.TxnResponse, error) {
		return carry(ctx, kv.link, func() (*clientv3.TxnResponse, error) { return t.send(ctx, kv.KV) })
	}}
}

type linkLease struct {
	clientv3.Lease
	link *Link
}

func (l linkLease) Grant(ctx context.Context, ttl int64) (*clientv3.LeaseGrantResponse, error) {
	return carry(ctx, l.link, func() (*clientv3.LeaseGrantResponse, error) { return l.Lease.Grant(ctx, ttl) })
}

func (l linkLease) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	return carry(ctx, l.link, func() (*clientv3.LeaseRevokeResponse, error) { return l.Lease.Revoke(ctx, id) })
}

func (l linkLease) KeepAliveOnce(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseKeepAliveResponse, error) {
	return carry(ctx, l.link, func() (*clientv3.LeaseKeepAliveResponse, error) { return l.Lease.KeepAliveOnce(ctx, id) })
}

// KeepAlive only closes its channel, which is all that an election looks for.
func (l linkLease) KeepAlive(ctx context.Context, id clientv3.LeaseID) (<-chan *clientv3.LeaseKeepAliveResponse, error) {
	lost := make(chan *clientv3.LeaseKeepAliveResponse)
	go func() {
		defer close(lost)
		for {
			renewed, err := l.KeepAliveOnce(ctx, id)
			if err != nil || !pause(ctx, time.Duration(renewed.TTL)*time.Second/3) {
				return
			}
		}
	}()
	return lost, nil
}

type linkWatcher struct {
	clientv3.Watcher
	link *Link
}

func (w linkWatcher) Watch(ctx context.Context, key string, opts ...clientv3.OpOption) clientv3.WatchChan {
	far, near := w.Watcher.Watch(ctx, key, opts...), make(chan clientv3.WatchResponse)
	go func() {
		defer close(near)
		for resp := range far {
			if w.link.pass(ctx) != nil {
				return
			}
			select {
			case near <- resp:
			case <-ctx.Done():
				return
			}
		}
	}()
	return near
}

// pause reports whether the whole time passed before ctx ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

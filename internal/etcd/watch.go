package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// separateWatches gives each watch a stream of its own. The in-process client's
// shared stream has no buffer, so when a few hundred watches end at once, the
// client and the server can each wait for the other to read, for ever.
type separateWatches struct {
	clientv3.Watcher
	client  *clientv3.Client
	streams etcdserverpb.WatchClient
}

func (w separateWatches) Watch(ctx context.Context, key string, opts ...clientv3.OpOption) clientv3.WatchChan {
	own := clientv3.NewWatchFromWatchClient(w.streams, w.client)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(w.client.Ctx(), cancel)
	context.AfterFunc(ctx, func() {
		stop()
		_ = own.Close() // it reports only its own cancellation
	})
	return own.Watch(ctx, key, opts...)
}

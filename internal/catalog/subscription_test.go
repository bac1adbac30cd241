package catalog_test

import (
	"context"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// breakable lets a test count watches, and break them.
type breakable struct {
	clientv3.Watcher
	breaks chan context.CancelFunc
}

func (w breakable) Watch(ctx context.Context, key string, opts ...clientv3.OpOption) clientv3.WatchChan {
	ctx, cancel := context.WithCancel(ctx)
	w.breaks <- cancel
	return w.Watcher.Watch(ctx, key, opts...)
}

func TestSubscribersShareAWatchThatOutlivesABreak(t *testing.T) {
	c, _ := catalogtest.New(t)
	watches := breakable{c.Etcd.Watcher, make(chan context.CancelFunc, 10)}
	c.Etcd.Watcher = watches
	var notices atomic.Int64
	expect := func(what string) {
		t.Helper()
		testhost.Eventually(t, what, func() bool { return notices.Swap(0) > 0 })
	}
	first, second := c.Subscribe(func() {}), c.Subscribe(func() { notices.Add(1) })
	defer second.Close()
	second.Set("/key")
	expect("the watch begins")
	first.Set("/key")
	first.Close()
	testhost.Must(c.Etcd.Put(t.Context(), "/key", ""))(t)
	expect("a write is noticed")
	if len(watches.breaks) != 1 {
		t.Errorf("%d watches were made, want 1", len(watches.breaks))
	}
	(<-watches.breaks)()
	expect("the gap is noticed")
}

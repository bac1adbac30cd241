package catalog

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const rewatchPause = 250 * time.Millisecond

// hub has one watch for each key that anyone on this host subscribes to.
type hub struct {
	etcd *clientv3.Client

	mu      sync.Mutex
	watches map[string]*keyWatch
}

type keyWatch struct {
	subscribers map[*Subscription]bool
	stop        context.CancelFunc
	stopped     chan struct{}
}

// A Subscription hears when records may have changed. It carries no data: its
// owner reads for itself, so a gap in a watch needs only one more notice. One
// goroutine at a time may use it.
type Subscription struct {
	hub    *hub
	notify func()
	keys   []string
}

// Subscribe returns a Subscription to no keys. notify must not block, or use a Subscription.
func (c *Catalog) Subscribe(notify func()) *Subscription {
	return &Subscription{hub: c.hub, notify: notify}
}

// Set replaces the keys. Each new one brings a notice, for changes from before it was watched.
func (s *Subscription) Set(keys ...string) {
	for _, key := range without(keys, s.keys) {
		s.hub.add(key, s)
	}
	for _, key := range without(s.keys, keys) {
		s.hub.remove(key, s)
	}
	s.keys = slices.Compact(slices.Sorted(slices.Values(keys)))
}

// Close returns once there can be no more notices.
func (s *Subscription) Close() { s.Set() }

func (h *hub) add(key string, s *Subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := h.watches[key]; w != nil {
		w.subscribers[s] = true
		s.notify()
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &keyWatch{subscribers: map[*Subscription]bool{s: true}, stop: stop, stopped: make(chan struct{})}
	h.watches[key] = w
	go h.run(ctx, key, w)
}

func (h *hub) remove(key string, s *Subscription) {
	h.mu.Lock()
	w := h.watches[key]
	delete(w.subscribers, s)
	last := len(w.subscribers) == 0
	if last {
		delete(h.watches, key)
	}
	h.mu.Unlock()
	if last {
		w.stop()
		<-w.stopped
	}
}

func (h *hub) run(ctx context.Context, key string, w *keyWatch) {
	defer close(w.stopped)
	notify := func(clientv3.WatchResponse) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		for s := range w.subscribers {
			s.notify()
		}
		return nil
	}
	var opts []clientv3.OpOption
	if prefix, all := strings.CutSuffix(key, Under("")); all {
		key, opts = prefix, append(opts, clientv3.WithPrefix())
	}
	for ctx.Err() == nil {
		_ = watch(ctx, h.etcd, key, notify, opts...) // those who read report an etcd that is down
		select {
		case <-time.After(rewatchPause):
		case <-ctx.Done():
		}
	}
}

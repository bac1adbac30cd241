package tasks

import (
	"context"
	"sync"
)

// Locks is one mutex for each ID, which a waiter can give up on.
type Locks struct {
	mu   sync.Mutex
	byID map[string]*lock
}

type lock struct {
	held bool
	// users counts its holder and its waiters, and urgent the waiters that go first.
	users, urgent int
	changed       chan struct{} // closed and replaced when a user leaves
}

// Lock waits for id, or fails when ctx ends.
func (l *Locks) Lock(ctx context.Context, id string) (unlock func(), err error) {
	return l.acquire(ctx, id, 0)
}

// LockFirst goes ahead of all who wait in Lock.
func (l *Locks) LockFirst(ctx context.Context, id string) (unlock func(), err error) {
	return l.acquire(ctx, id, 1)
}

func (l *Locks) acquire(ctx context.Context, id string, urgency int) (unlock func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byID == nil {
		l.byID = map[string]*lock{}
	}
	k := l.byID[id]
	if k == nil {
		k = &lock{changed: make(chan struct{})}
		l.byID[id] = k
	}
	k.users, k.urgent = k.users+1, k.urgent+urgency
	defer func() { k.urgent -= urgency }()
	for k.held || urgency == 0 && k.urgent > 0 {
		changed := k.changed
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		l.mu.Lock()
		if ctx.Err() != nil {
			l.leave(id, k)
			return nil, context.Cause(ctx)
		}
	}
	k.held = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		k.held = false
		l.leave(id, k)
	}, nil
}

func (l *Locks) leave(id string, k *lock) {
	close(k.changed)
	k.changed, k.users = make(chan struct{}), k.users-1
	if k.users == 0 {
		delete(l.byID, id)
	}
}

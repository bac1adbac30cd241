// Package budget divides something that a host has little of among its guests.
//
// Each guest has a small amount of its own, which no other can use up. Beyond
// that it borrows from the host's pool, up to a limit.
package budget

import (
	"context"
	"sync"
	"time"
)

const pollPeriod = 10 * time.Millisecond

// Pool is a host's supply. It is safe for concurrent use, as are its Shares.
type Pool struct {
	// Size is what all guests may borrow together.
	Size int64
	// Own is what a guest can always have, and Most is the most that it can.
	Own, Most int64

	mu   sync.Mutex
	lent int64
}

// Share is one guest's use of a Pool.
type Share struct {
	pool *Pool
	used int64
}

// Share returns a new guest's share.
func (p *Pool) Share() *Share { return &Share{pool: p} }

// Take waits until n more can be had, and reports false if ctx ends first.
// Waiters form no queue, so one that wants much holds up no other.
func (s *Share) Take(ctx context.Context, n int64) bool {
	for !s.add(n) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollPeriod):
		}
	}
	return true
}

// Return gives back some of what was taken.
func (s *Share) Return(n int64) { s.add(-n) }

func (s *Share) add(n int64) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	borrowed := max(0, s.used+n-p.Own) - max(0, s.used-p.Own)
	if s.used+n > p.Most || p.lent+borrowed > p.Size {
		return false
	}
	s.used, p.lent = s.used+n, p.lent+borrowed
	return true
}

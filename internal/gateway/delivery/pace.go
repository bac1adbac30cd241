package delivery

import (
	"context"
	"sync"
	"time"
)

const (
	// seenAfter is how long a guest must run with an answer that it has
	// acknowledged, if it does not close the connection.
	seenAfter   = 2 * time.Second
	settleLimit = seenAfter + time.Second
	// freezeGrace keeps new answers back between Settle and Freeze. It lapses, in
	// case the capture is given up there.
	freezeGrace = time.Second
	pollPeriod  = 5 * time.Millisecond
)

// pace keeps a guest's answers and its snapshots from overlapping.
type pace struct {
	mu         sync.Mutex
	frozen     bool
	quietUntil time.Time
	thawedAt   time.Time
	// unsettled counts the answers written and not yet seen or lost.
	unsettled int
}

// Settle holds back new answers, waits for those already written and for as long as
// others reports true, and then calls flush.
func (c *pace) Settle(ctx context.Context, others func() bool, flush func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	for (c.quiet() > 0 || others()) && ctx.Err() == nil {
		pause(ctx, pollPeriod)
	}
	// This spares the pause a commit. Marks reports any failure.
	_ = flush(ctx)
	c.quiet()
}

func (c *pace) quiet() (unsettled int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quietUntil = time.Now().Add(freezeGrace)
	return c.unsettled
}

// Freeze stops answers from being written, and from becoming seen, until Thaw.
func (c *pace) Freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = true
}

// Thaw undoes Settle and Freeze.
func (c *pace) Thaw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen, c.quietUntil, c.thawedAt = false, time.Time{}, time.Now()
}

// enter waits until an answer may be written, and reports false if ctx ends first.
func (c *pace) enter(ctx context.Context) bool {
	for ; ctx.Err() == nil; pause(ctx, pollPeriod) {
		c.mu.Lock()
		ready := !c.frozen && time.Now().After(c.quietUntil)
		if ready {
			c.unsettled++
		}
		c.mu.Unlock()
		if ready {
			return true
		}
	}
	return false
}

func (c *pace) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsettled--
}

// ifRunning calls act if the guest has run for length, unfrozen, since a time.
// Freeze waits for act.
func (c *pace) ifRunning(since time.Time, length time.Duration, act func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.frozen || time.Since(since) < length || time.Since(c.thawedAt) < length {
		return false
	}
	act()
	return true
}

// pause returns after length, or as soon as ctx ends.
func pause(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	<-ctx.Done()
}

package delivery

import (
	"context"
	"net"
	"sync"
	"time"
)

// Echo is a guest's own word on whether it has read something. The first word
// stands. It is safe for concurrent use, and a nil Echo never has one.
type Echo struct {
	once    sync.Once
	settled chan struct{}
	taken   bool
}

// NewEcho returns an Echo that has had no word.
func NewEcho() *Echo { return &Echo{settled: make(chan struct{})} }

// Settle gives the word.
func (e *Echo) Settle(taken bool) {
	if e != nil {
		e.once.Do(func() { e.taken = taken; close(e.settled) })
	}
}

// Settled reports whether there has been a word.
func (e *Echo) Settled() bool {
	if e == nil {
		return false
	}
	select {
	case <-e.settled:
		return true
	default:
		return false
	}
}

func (e *Echo) lost() bool { return e.Settled() && !e.taken }

// Shared is a way to the guest that carries more than one answer, and that its
// protocol goes on reading and writing.
type Shared struct {
	TCP *net.TCPConn
	// Left ends when the guest stops listening.
	Left context.Context
	// Echo says whether the guest read the answer. Without one, the connection's state does.
	Echo *Echo
	// Accepted, if set, says whether the guest learned that an answer would come this way.
	Accepted *Echo
}

// BeginShared is Begin for an answer that the caller writes by its own means. Close
// leaves the connection open.
//
// Such an answer is missed if hostd is killed before it is seen, since the next
// hostd could not tell whether the guest had given it up.
func (t *Tracker) BeginShared(ctx context.Context, shared Shared) *Delivery {
	ctx, leave := context.WithCancel(ctx)
	d := &Delivery{Ctx: ctx, Call: &Call{leave: leave}, tracker: t, conn: keptOpen{}, raw: &Conn{TCP: shared.TCP}, shared: shared}
	stop := context.AfterFunc(shared.Left, func() {
		if !d.finishing.Load() {
			leave()
		}
	})
	context.AfterFunc(ctx, func() { stop(); shared.Echo.Settle(false); shared.Accepted.Settle(false) })
	return d
}

func (s Shared) left() bool { return s.Left != nil && s.Left.Err() != nil }

func (s Shared) lost() bool { return s.Echo.lost() || s.Accepted.lost() }

// awaitEcho is settle for a guest that says what it has read.
func (d *Delivery) awaitEcho(seen func()) bool {
	pace, echo := &d.tracker.pace, d.shared.Echo
	wake := echo.settled
	for written := time.Now(); d.Ctx.Err() == nil; {
		switch settled := echo.Settled(); {
		case d.shared.lost():
			return false
		case settled:
			if pace.ifRunning(written, 0, seen) {
				pace.linger(d.raw.TCP)
				return true
			}
		case pace.ifRunning(written, StallTimeout, func() {}):
			return false
		}
		select {
		case <-wake:
			wake = nil
		case <-time.After(closeGrace):
		}
	}
	return false
}

// linger has Settle wait as long as it would for an answer with no echo. A library echoes
// before its program has the answer, and may drop that when a restore resets the connection.
func (c *pace) linger(conn *net.TCPConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsettled++
	go func() {
		defer c.leave()
		AwaitClose(conn)
	}()
}

// AwaitClose gives a guest two seconds to close a connection. clean is true if it
// did so with everything read.
func AwaitClose(conn *net.TCPConn) (closed, clean bool) {
	for began := time.Now(); time.Since(began) < seenAfter; {
		closed = peerOf(conn).closed
		time.Sleep(closeGrace)
		if closed {
			return true, !peerOf(conn).spurned()
		}
	}
	return false, false
}

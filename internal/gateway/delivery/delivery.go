// Package delivery gives a guest the answer to a write, in any protocol, and tells
// the ledger whether it arrived. It reads that from the TCP connection:
//
//   - Lost: the guest closed before acknowledging the last byte, or reset the
//     connection, as a kernel does when a socket is closed with data unread. Or
//     it cancelled the call's JSON-RPC ID.
//   - Seen: it closed cleanly, or has run for two seconds since it acknowledged.
//
// Nothing follows an answer's last byte until then, not even TLS's closing
// alert, which a client would leave unread. From Settle until Thaw, new answers
// wait, so a snapshot holds each one either wholly or not at all.
//
// Where a connection carries several answers, see Shared.
//
// hostd may be killed before it has stored any of that, so each answer also has a
// receipt, from which the next hostd recovers it.
package delivery

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// PointAnswered is the failpoint just after an answer is written, before it is seen.
const PointAnswered = "gateway.answered"

// StallTimeout ends a transfer that makes no progress.
const StallTimeout = 2 * time.Minute

// maxTrailingBytes is how much more a guest may send before it counts as having left.
const maxTrailingBytes = 64 << 10

// closeGrace is the wait after a clean close. A client that shuts a socket down
// and then closes it with the answer unread sends a FIN, and only then a reset.
const closeGrace = 20 * time.Millisecond

// Delivery owns a guest's connection from when a write has been read until its
// answer is seen or lost.
type Delivery struct {
	// Ctx ends when the guest is known to have given up.
	Ctx  context.Context
	Call *Call
	// Failed is true once a write has failed, or the rest of the answer cannot be had.
	Failed bool
	// AtClose, if set, is called just before the connection is closed.
	AtClose func()

	tracker *Tracker
	conn    net.Conn
	raw     *Conn
	// shared is zero if the connection is the Delivery's own.
	shared Shared
	// left is closed when the guest closes or resets the connection.
	left chan struct{}
	// finishing is set when the end of the answer is about to be written. From
	// then on, a close may be a clean one.
	finishing atomic.Bool
}

// Begin takes a connection over. conn is raw with any TLS taken off, and nothing
// else may read from either.
func (t *Tracker) Begin(ctx context.Context, conn net.Conn, raw *Conn) *Delivery {
	ctx, leave := context.WithCancel(ctx)
	d := &Delivery{Ctx: ctx, Call: &Call{leave: leave}, tracker: t, conn: conn, raw: raw, left: make(chan struct{})}
	go func() {
		// Nothing more is due but TLS's closing alert, so there is no need to decrypt.
		_, _ = io.CopyN(io.Discard, raw.TCP, maxTrailingBytes)
		if !d.finishing.Load() {
			leave()
		}
		close(d.left)
	}()
	return d
}

// Close closes the connection. An answer that is not yet seen is lost.
func (d *Delivery) Close() {
	d.Call.leave()
	if d.AtClose != nil {
		d.AtClose()
	}
	_ = d.conn.Close()
}

// Gone reports whether the guest has given up, without waiting to be woken.
func (d *Delivery) Gone() bool {
	guest := peerOf(d.raw.TCP)
	switch {
	case d.Ctx.Err() != nil || d.shared.lost():
		return true
	case !d.finishing.Load():
		return guest.closed || d.shared.left()
	}
	return d.shared.Echo == nil && guest.spurned()
}

// Write fails for good once it has failed.
func (d *Delivery) Write(p []byte) (n int, err error) {
	if d.Failed {
		return 0, io.ErrClosedPipe
	}
	_ = d.conn.SetWriteDeadline(time.Now().Add(StallTimeout))
	n, err = d.conn.Write(p)
	d.Failed = err != nil
	return n, err
}

// Deliver has write send the rest of an answer, and returns once it is seen or lost.
func (d *Delivery) Deliver(answer *ledger.Answer, write func()) {
	receipt := answer.Receipt
	d.Call.mu.Lock()
	d.Call.receipt = receipt
	d.Call.mu.Unlock()
	pace := &d.tracker.pace
	if !pace.enter(d.Ctx) {
		// A client that has only stopped writing, or has cancelled, may still read.
		receipt.Lost()
		write()
		return
	}
	defer pace.leave()
	d.finishing.Store(true)
	if peerOf(d.raw.TCP).closed || d.shared.left() {
		receipt.Lost()
		write()
		return
	}
	seen := d.finish(receipt, write)
	failpoint.Hit(d.Ctx, PointAnswered)
	if d.Failed || !d.settle(seen) {
		receipt.Lost()
	}
}

// finish calls write, and sends the last of what it wrote under a receipt that
// outlives hostd. It returns what to call if the guest takes the answer, unless
// the delivery has failed.
func (d *Delivery) finish(receipt *ledger.Receipt, write func()) (seen func()) {
	t, raw := d.tracker, d.raw
	var lasting *receipts.Receipt
	err := t.watchResets()
	if err == nil {
		lasting, err = t.Receipts.Begin(receipt.Sighting(), raw.TCP)
	}
	if errors.Is(err, net.ErrClosed) {
		d.Failed = true
		return nil
	}
	if err != nil {
		t.Log.Warn("gateway: could not keep a receipt, so a crash now could hold a session's next write", "session", t.SessionID, "error", err)
		write()
		return receipt.Seen
	}
	receipt.OnLost(lasting.Lost)
	raw.keeping = true
	write()
	raw.keeping = false
	if d.shared.TCP == nil {
		d.Failed = d.Failed || lasting.Send(raw.kept) != nil
	}
	return func() {
		lasting.Seen()
		receipt.Seen()
	}
}

// Flush sends all that has been written, for an answer that is not over yet.
func (d *Delivery) Flush() { d.Failed = d.Failed || d.raw.flush() != nil }

// settle watches the connection, and calls seen if the guest takes the answer.
func (d *Delivery) settle(seen func()) bool {
	if d.shared.Echo != nil {
		return d.awaitEcho(seen)
	}
	pace, left := &d.tracker.pace, d.left
	var acknowledged, closed time.Time
	for written := time.Now(); d.Ctx.Err() == nil; {
		now := time.Now()
		switch guest := peerOf(d.raw.TCP); {
		case guest.spurned(), d.shared.lost():
			return false
		case guest.closed:
			closed = earliest(closed, now)
			if pace.ifRunning(closed, closeGrace, seen) {
				return true
			}
		case !guest.behind:
			acknowledged = earliest(acknowledged, now)
			if pace.ifRunning(acknowledged, seenAfter, seen) {
				return true
			}
		case pace.ifRunning(written, StallTimeout, func() {}):
			return false
		}
		select {
		case <-left:
			left = nil
		case <-time.After(closeGrace):
		}
	}
	return false
}

func earliest(first, now time.Time) time.Time {
	if first.IsZero() {
		return now
	}
	return first
}

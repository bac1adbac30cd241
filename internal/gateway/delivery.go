package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// closeGrace is the wait after a clean close. A client that shuts a socket down
// and then closes it with the answer unread sends a FIN, and only then a reset.
const closeGrace = 20 * time.Millisecond

// delivery owns a guest's connection from when a write has been read until its
// answer is seen or lost.
type delivery struct {
	x *exchange
	// ctx ends when the guest is known to have given up.
	ctx  context.Context
	call *call
	// left is closed when the guest closes or resets the connection.
	left chan struct{}
	// finishing is set when the end of the answer is about to be written. From
	// then on, a close may be a clean one.
	finishing atomic.Bool

	// streaming is true once a head has been written, and failed once a write has.
	streaming, failed bool
	stopWatching      func()
}

// takeOver is the first step of all that a guest can add to the ledger.
func (x *exchange) takeOver() (*delivery, error) {
	if err := x.p.limits.usingLedger.Wait(x.p.ctx); err != nil {
		return nil, err
	}
	if _, _, err := http.NewResponseController(x.w).Hijack(); err != nil {
		return nil, err
	}
	ctx, leave := context.WithCancel(x.p.ctx)
	d := &delivery{x: x, ctx: ctx, call: &call{leave: leave}, left: make(chan struct{})}
	go func() {
		// Nothing more is due but TLS's closing alert, so there is no need to decrypt.
		_, _ = io.CopyN(io.Discard, x.conn.raw.tcp, maxHeaderBytes)
		if !d.finishing.Load() {
			leave()
		}
		close(d.left)
	}()
	return d, nil
}

// watchPolicy lets a change of policy cut the connection. Before the send, the
// ledger checks the policy itself, and its refusal says more than a reset.
func (d *delivery) watchPolicy() {
	if d.stopWatching == nil {
		d.stopWatching = d.x.watchPolicy()
	}
}

func (d *delivery) close() {
	d.call.leave()
	if d.stopWatching != nil {
		d.stopWatching()
	}
	_ = d.x.conn.Close()
}

// gone reports whether the guest has given up, without waiting to be woken.
func (d *delivery) gone() bool {
	guest := peerOf(d.x.conn.raw.tcp)
	return d.ctx.Err() != nil || guest.spurned() || guest.closed && !d.finishing.Load()
}

// Write fails for good once it has failed.
func (d *delivery) Write(p []byte) (n int, err error) {
	if d.failed {
		return 0, io.ErrClosedPipe
	}
	_ = d.x.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
	n, err = d.x.conn.Write(p)
	d.failed = err != nil
	return n, err
}

// deliver has write send the rest of an answer, and returns once it is seen or lost.
func (d *delivery) deliver(answer *ledger.Answer, write func()) {
	receipt := answer.Receipt
	d.call.mu.Lock()
	d.call.receipt = receipt
	d.call.mu.Unlock()
	pace := &d.x.p.pace
	if !pace.enter(d.ctx) {
		// A client that has only stopped writing, or has cancelled, may still read.
		receipt.Lost()
		write()
		return
	}
	defer pace.leave()
	d.finishing.Store(true)
	if peerOf(d.x.conn.raw.tcp).closed {
		receipt.Lost()
		write()
		return
	}
	seen := d.finish(receipt, write)
	failpoint.Hit(d.ctx, PointAnswered)
	if d.failed || !d.settle(seen) {
		receipt.Lost()
	}
}

// finish calls write, and sends the last of what it wrote under a receipt that
// outlives hostd. It returns what to call if the guest takes the answer, unless
// the delivery has failed.
func (d *delivery) finish(receipt *ledger.Receipt, write func()) (seen func()) {
	p, raw := d.x.p, d.x.conn.raw
	var lasting *receipts.Receipt
	err := p.watchResets()
	if err == nil {
		lasting, err = p.receipts.Begin(receipt.Sighting(), raw.tcp)
	}
	if errors.Is(err, net.ErrClosed) {
		d.failed = true
		return nil
	}
	if err != nil {
		p.g.cfg.Log.Warn("gateway: could not keep a receipt, so a crash now could hold a session's next write", "session", p.session.ID, "error", err)
		write()
		return receipt.Seen
	}
	receipt.OnLost(lasting.Lost)
	raw.keeping = true
	write()
	raw.keeping = false
	d.failed = d.failed || lasting.Send(raw.kept) != nil
	return func() {
		lasting.Seen()
		receipt.Seen()
	}
}

// flush sends all that has been written, for an answer that is not over yet.
func (d *delivery) flush() { d.failed = d.failed || d.x.conn.raw.flush() != nil }

// settle watches the connection, and calls seen if the guest takes the answer.
func (d *delivery) settle(seen func()) bool {
	pace, left := &d.x.p.pace, d.left
	var acknowledged, closed time.Time
	for written := time.Now(); d.ctx.Err() == nil; {
		now := time.Now()
		switch guest := peerOf(d.x.conn.raw.tcp); {
		case guest.spurned():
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
		case pace.ifRunning(written, stallTimeout, func() {}):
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

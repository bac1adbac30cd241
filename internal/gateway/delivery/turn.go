package delivery

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// goodbyeGrace is how long a capture waits for a guest that has moved on from an
// answer to end its connection. A client that is restored in the middle of its
// goodbye reports a failure, and its caller may then repeat a write that it has seen.
const goodbyeGrace = time.Second

// Turn is a Delivery whose connection carries on after the answer, in a protocol
// where the two sides take turns. So the guest's next words tell as much as a close:
// before the answer that it has given up, and after it that it has read it.
type Turn struct {
	*Delivery
	in *bufio.Reader
	// outOfStep is set once the guest has given up, or has not taken the answer.
	outOfStep atomic.Bool
	// release lets a capture go ahead.
	release func()
}

// keptOpen outlives its Delivery.
type keptOpen struct{ net.Conn }

func (keptOpen) Close() error { return nil }

// BeginTurn is Begin for a connection that is read through in. It consumes nothing,
// and Close hands the connection back.
func (t *Tracker) BeginTurn(ctx context.Context, conn net.Conn, raw *Conn, in *bufio.Reader) *Turn {
	ctx, leave := context.WithCancel(ctx)
	d := &Delivery{Ctx: ctx, Call: &Call{leave: leave}, tracker: t, conn: keptOpen{conn}, raw: raw, left: make(chan struct{})}
	turn := &Turn{Delivery: d, in: in, release: func() {}}
	d.AtClose = turn.stopWatching
	turn.expectSilence(turn.listen(0))
	_ = conn.SetReadDeadline(time.Time{})
	go func() {
		defer close(d.left)
		// This stays below TLS, which may write when it is read.
		socket, err := raw.TCP.SyscallConn()
		if err == nil {
			err = socket.Read(readable)
		}
		turn.expectSilence(err)
	}()
	return turn
}

// readable reports whether a socket has bytes, or has ended.
func readable(fd uintptr) bool {
	_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)
}

// listen returns nil if the guest has said more within wait. With no wait, it looks
// only at what has been read from the socket already.
func (t *Turn) listen(wait time.Duration) error {
	_ = t.conn.SetReadDeadline(time.Now().Add(wait))
	_, err := t.in.Peek(1)
	return err
}

func silent(heard error) bool { return errors.Is(heard, os.ErrDeadlineExceeded) }

func (t *Turn) expectSilence(heard error) {
	if !silent(heard) {
		t.giveUp()
	}
}

func (t *Turn) giveUp() {
	t.outOfStep.Store(true)
	t.Call.leave()
}

func (t *Turn) stopWatching() {
	_ = t.conn.SetReadDeadline(time.Now())
	<-t.left
}

// InStep reports whether the connection can carry on after Close.
func (t *Turn) InStep() bool { return !t.outOfStep.Load() }

// Release says that the connection has ended, so that no capture need wait for it.
func (t *Turn) Release() { t.release() }

// Deliver has write send an answer, and returns once it is seen or lost.
func (t *Turn) Deliver(answer *ledger.Answer, write func()) {
	pace := &t.tracker.pace
	if pace.enter(t.Ctx) {
		t.release = sync.OnceFunc(pace.leave)
	}
	t.stopWatching()
	if t.Ctx.Err() != nil || t.interrupted() {
		t.lose(answer)
		write()
		return
	}
	t.finishing.Store(true)
	seen := t.finish(answer.Receipt, write)
	t.raw.kept = nil
	failpoint.Hit(t.Ctx, PointAnswered)
	switch {
	case t.Failed || !t.settle(seen):
		t.lose(answer)
	case t.in.Buffered() > 0:
		time.AfterFunc(goodbyeGrace, t.release)
	default:
		t.release()
	}
}

// interrupted catches what came too late to wake the watcher.
func (t *Turn) interrupted() (spoke bool) {
	socket, err := t.raw.TCP.SyscallConn()
	if err == nil {
		err = socket.Control(func(fd uintptr) { spoke = readable(fd) })
	}
	return spoke || err != nil
}

func (t *Turn) lose(answer *ledger.Answer) {
	answer.Lost()
	t.giveUp()
	t.release()
}

// settle watches the connection, and calls seen if the guest takes the answer.
func (t *Turn) settle(seen func()) bool {
	pace, heard := &t.tracker.pace, os.ErrDeadlineExceeded
	var acknowledged, movedOn time.Time
	for written := time.Now(); t.Ctx.Err() == nil; {
		if silent(heard) {
			heard = t.listen(closeGrace)
		} else {
			pause(t.Ctx, closeGrace)
		}
		switch guest, spoke := peerOf(t.raw.TCP), heard == nil; {
		case guest.spurned(), spoke && guest.behind: // its words crossed the answer
			return false
		case guest.closed || spoke:
			movedOn = earliest(movedOn, time.Now())
			if pace.ifRunning(movedOn, closeGrace, seen) {
				return true
			}
		case !guest.behind:
			acknowledged = earliest(acknowledged, time.Now())
			if pace.ifRunning(acknowledged, seenAfter, seen) {
				return true
			}
		case pace.ifRunning(written, StallTimeout, func() {}):
			return false
		}
	}
	return false
}

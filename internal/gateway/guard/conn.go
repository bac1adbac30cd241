package guard

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
)

// Conn is the guest's end of a connection, with any TLS that the gateway ends taken off.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Wrap returns a Conn that yields nothing of the guest's until the ledger has an action
// for it. One goroutine may read and one may write, each passing on all that it has
// before it takes more.
func (f *Flow) Wrap(guest Conn) Conn { return guarded{guest, f} }

type guarded struct {
	Conn
	flow *Flow
}

func (c guarded) Read(p []byte) (int, error) {
	f := c.flow
	f.change(func() { f.sending = false })
	n, err := c.Conn.Read(p)
	if n > 0 {
		if err := f.admit(p[:n]); err != nil {
			return 0, err
		}
		return n, nil // an error that came with these comes again, once they have been sent
	}
	if errors.Is(err, io.EOF) {
		f.change(f.uptake.Closed)
	}
	return 0, err
}

func (c guarded) Write(p []byte) (int, error) {
	f := c.flow
	// This comes first, since the guest may speak again before the write returns.
	f.change(func() {
		f.answering = f.talk.fromUpstream(p)
		if !f.answering {
			f.uptake.Look()
		}
	})
	n, err := c.Conn.Write(p)
	f.change(func() {
		if f.answering {
			f.uptake.Wrote()
		}
		f.answering = false
	})
	return n, err
}

func (c guarded) CloseWrite() error {
	c.flow.change(c.flow.talk.hangUp)
	return c.Conn.CloseWrite()
}

// admit returns once some of the guest's bytes may be passed on.
func (f *Flow) admit(p []byte) error {
	var frames []frame
	f.change(func() { frames = f.talk.scanGuest(p) })
	if !slices.ContainsFunc(frames, frame.speaks) {
		f.change(func() { f.talk.fromGuest(frames) })
		return nil
	}
	for f.ctx.Err() == nil {
		in, passed := f.pass(frames)
		switch {
		case passed:
			return nil
		case in.ctx.Err() != nil || f.guard.gate.Host.Closing():
			select {
			case <-in.next:
			case <-f.ctx.Done():
			}
		default:
			refusal := f.guard.claim(in, f)
			if refusal != nil {
				f.cut(refusal)
				return refusal
			}
		}
	}
	return f.ctx.Err()
}

// pass counts frames as said, if the present interval has an action for them. While
// hostd is stopping, the guest may only finish what it has begun.
func (f *Flow) pass(frames []frame) (in *interval, passed bool) {
	g := f.guard
	f.change(func() {
		in = g.interval
		action := in.actions[f.scope]
		passed = action != nil && !g.frozen() && (f.busy() || !g.gate.Host.Closing())
		if passed {
			f.action, f.spokeAt, f.sending = action, time.Now(), true
			f.talk.fromGuest(frames)
		}
	})
	return in, passed
}

// cut resets a connection whose traffic the ledger has refused.
func (f *Flow) cut(refusal *api.Refusal) {
	f.change(func() {
		if f.cutShort() {
			f.lose()
		}
	})
	f.guard.Remember(f.target.Origin, refusal)
	f.target.Note(string(refusal.Code), refusal.ActionID())
	delivery.Abort(f.uptake.Conn)
}

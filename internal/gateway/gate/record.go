package gate

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// QueueLimit is how long a write waits for one of its guest's others to finish.
const QueueLimit = time.Minute

// Write is a request that has been read whole, with the steps that its protocol supplies.
type Write struct {
	// Request describes it to the ledger.
	Request *ledger.Request
	// Use is what keeps the session awake for it.
	Use *Use
	// Begin calls TakeOver. If that fails, it refuses the write and returns nil.
	Begin func() *delivery.Delivery
	// Replan applies a newer grant, and brings Request up to date.
	Replan func(*Grant) *api.Refusal
	// Connect reaches upstream, and HangUp closes whatever it has opened.
	Connect ledger.Connect
	HangUp  func()
	// Answer gives the guest what the ledger returned. An error means that nothing was sent.
	Answer func(*ledger.Answer, error)
}

// Record answers a write through the ledger, and returns once the answer is seen or lost.
func (g *Gate) Record(w Write) {
	defer g.Host.AwaitAnswer()()
	d := w.Begin()
	if d == nil {
		return
	}
	defer d.Close()
	waiting, cancel := context.WithTimeout(d.Ctx, QueueLimit)
	defer cancel()
	admitted := !g.Host.Closing() && g.Limits.writing.Acquire(waiting, 1) == nil
	if !admitted {
		w.Answer(nil, Busy())
		return
	}
	defer g.Limits.writing.Release(1)
	defer w.HangUp()
	answer, err := g.decide(d, w)
	refusal, _ := errors.AsType[*api.Refusal](err)
	if undecided := refusal != nil && refusal.Code == api.RefusedAwaiting || errors.Is(err, context.Canceled); !undecided {
		g.setWaiting(w.Use, false)
	}
	w.Answer(answer, err)
}

// decide puts the write to the ledger, under the latest policy.
func (g *Gate) decide(d *delivery.Delivery, w Write) (*ledger.Answer, error) {
	for {
		w.Request.Gone = d.Gone
		w.Request.Proposing.Waiting = func() { g.setWaiting(w.Use, true) }
		answer, err := g.Execution.Do(d.Ctx, *w.Request, w.Connect)
		if !errors.Is(err, ledger.ErrOutdated) {
			return answer, err
		}
		latest, err := g.Refresh(d.Ctx)
		if err != nil {
			return nil, ledger.LedgerDown()
		}
		refusal := w.Replan(latest)
		if refusal != nil {
			return nil, refusal
		}
	}
}

// TakeOver is the first step of all that a guest can add to the ledger. release
// has the protocol's server let go of the connection.
func (g *Gate) TakeOver(conn net.Conn, raw *delivery.Conn, release func() error) (*delivery.Delivery, error) {
	if err := g.Limits.UsingLedger.Wait(g.Ctx); err != nil {
		return nil, err
	}
	if err := release(); err != nil {
		return nil, err
	}
	return g.Deliveries.Begin(g.Ctx, conn, raw), nil
}

// AwaitAnswer counts a write as in flight until answered is called.
func (h *Host) AwaitAnswer() (answered func()) {
	h.writes.Add(1)
	return func() { h.writes.Add(-1) }
}

// Drain refuses new writes from now on, and waits up to limit for those in flight.
func (h *Host) Drain(limit time.Duration) {
	h.closing.Store(true)
	for deadline := time.Now().Add(limit); h.writes.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// Closing reports whether Drain has been called.
func (h *Host) Closing() bool { return h.closing.Load() }

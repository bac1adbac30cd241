package guard

import (
	"context"
	"net"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const lingerPoll = 20 * time.Millisecond

// Flow is one guarded connection.
type Flow struct {
	guard  *Guard
	target Target
	scope  scope
	ctx    context.Context
	cancel context.CancelFunc
	watch  receipts.Watch

	// The Guard's mu guards the rest.
	talk   *talk
	uptake delivery.Uptake
	// action is the one under which the guest last spoke, at spokeAt. It is nil until then.
	action  *ledger.Opaque
	spokeAt time.Time
	// sending and answering are true while speech is in the gateway's hands.
	sending, answering bool
	// answered, if set, tells a host that is stopping that it need wait no longer.
	answered func()
}

// Open admits a connection from the guest. Call it before dialling upstream, and then
// pass all traffic through Wrap, and call End. ctx must end if the connection is cut.
func (g *Guard) Open(ctx context.Context, t Target, guest *net.TCPConn) (*Flow, *api.Refusal) {
	s, refusal := g.check(ctx, t)
	if refusal != nil {
		return nil, refusal
	}
	watch, err := g.gate.Deliveries.Receipts.Watch()
	if err != nil {
		g.gate.Host.Log.Warn("gateway: refused a guarded connection, since it could not keep a receipt", "session", g.gate.Session.ID, "error", err)
		return nil, gate.Busy()
	}
	f := &Flow{guard: g, target: t, scope: s, watch: watch, talk: newTalk(t.WebSocket), uptake: delivery.Uptake{Conn: guest}}
	f.ctx, f.cancel = context.WithCancel(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.flows[f] = true
	return f, nil
}

// End follows the last traffic. A guest that closed its side first may still have an
// answer to read, and then End waits for that.
func (f *Flow) End() {
	g := f.guard
	ctx, cancel := context.WithTimeout(f.ctx, delivery.StallTimeout)
	defer cancel()
	for f.lingers() && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(lingerPoll):
		}
	}
	f.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	f.rest()
	f.watch.End()
	delete(g.flows, f)
}

func (f *Flow) lingers() bool {
	f.guard.mu.Lock()
	defer f.guard.mu.Unlock()
	return f.action != nil && (f.guard.frozen() || !f.uptake.Complete())
}

// change applies a change, and has the receipt say what a crash would then cost.
func (f *Flow) change(apply func()) {
	f.guard.mu.Lock()
	defer f.guard.mu.Unlock()
	apply()
	switch {
	case !f.guard.flows[f]:
	case f.busy():
		f.watch.Stake(f.action.Loss())
		if f.answered == nil {
			f.answered = f.guard.gate.Host.AwaitAnswer()
		}
	default:
		f.rest()
	}
}

// The rest are for a caller who holds the Guard's mu.

func (f *Flow) rest() {
	f.watch.Rest()
	if f.answered != nil {
		f.answered()
		f.answered = nil
	}
}

func (f *Flow) lose() {
	f.watch.Lose(f.action.Loss()) // in case the marks cannot be stored
	f.action.Lose()
}

// busy reports whether an answer is due, or has not all been written.
func (f *Flow) busy() bool { return f.action != nil && (f.sending || f.answering || f.talk.waiting()) }

// settled reports whether a copy of the guest could lose the connection, and still know
// what came of all that it said.
func (f *Flow) settled() bool {
	if f.busy() {
		return f.uptake.Over()
	}
	return f.action == nil || f.uptake.Complete()
}

// cutShort is the opposite for the guest itself, which goes on to read what has reached it.
func (f *Flow) cutShort() bool {
	return f.action != nil && (f.busy() || f.uptake.Stranded()) && !f.uptake.Over()
}

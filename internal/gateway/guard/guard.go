// Package guard tells the ledger about traffic that it cannot read: that of guarded
// tunnels and WebSockets.
//
// Captures cut an execution's time into intervals. In each, the guest's first bytes
// for a rule and lane claim one ledger.Opaque before they are passed on. A fork from
// an earlier capture has missed that action, and so cannot connect.
//
// A connection does not survive a restore, or hostd. If it is in mid-exchange then,
// its guest is likely to retry something that ran, so it has missed the action too:
//
//   - Freeze leaves such actions out of the snapshot's marks, and Thaw puts them back.
//   - Close loses them.
//   - If hostd is killed, the next one learns of them from a receipts.Watch.
package guard

import (
	"context"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// answerPatience is how long an answer may be overdue before captures stop waiting for it.
const answerPatience = 3 * time.Second

// Guard serves one execution. It is safe for concurrent use.
type Guard struct {
	gate *gate.Gate

	// mu also guards every Flow. It is never held across a call to etcd, or a write.
	mu       sync.Mutex
	flows    map[*Flow]bool
	interval *interval
	leftOut  []*ledger.Opaque
	closed   bool
	refused  []api.RefusedConnection
}

// interval is the time from one capture until the next.
type interval struct {
	// ctx ends at the freeze, and next is closed at the thaw.
	ctx  context.Context
	end  context.CancelFunc
	next chan struct{}
	// claiming is held by whoever is adding to actions, which mu guards.
	claiming chan struct{}
	actions  map[scope]*ledger.Opaque
}

// scope is what one action covers. Only a wildcard rule can have more than one lane.
type scope struct{ rule, lane string }

// New needs a Gate whose Ctx and Deliveries are set.
func New(g *gate.Gate) *Guard {
	return &Guard{gate: g, flows: map[*Flow]bool{}, interval: newInterval(g.Ctx)}
}

func newInterval(ctx context.Context) *interval {
	i := &interval{next: make(chan struct{}), claiming: make(chan struct{}, 1), actions: map[scope]*ledger.Opaque{}}
	i.ctx, i.end = context.WithCancel(ctx)
	return i
}

func (g *Guard) frozen() bool { return g.interval.ctx.Err() != nil }

// Settling reports whether a connection is in mid-exchange, and may soon not be.
func (g *Guard) Settling() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for f := range g.flows {
		overdue := f.talk.waiting() && time.Since(f.spokeAt) > answerPatience
		if !overdue && !f.settled() {
			return true
		}
	}
	return false
}

// Freeze ends the interval. Until Thaw, what the guest says is kept back.
func (g *Guard) Freeze() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.frozen() {
		return
	}
	g.interval.end()
	for f := range g.flows {
		if !f.settled() {
			f.action.LeaveOut()
			g.leftOut = append(g.leftOut, f.action)
		}
	}
}

// Thaw begins the next interval.
func (g *Guard) Thaw() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || !g.frozen() {
		return
	}
	for _, action := range g.leftOut {
		action.PutBack()
	}
	for f := range g.flows {
		f.uptake.Thawed()
	}
	close(g.interval.next)
	g.interval, g.leftOut = newInterval(g.gate.Ctx), nil
}

// Close comes just before the connections are cut, and the receipts closed. If hostd is
// stopping, the guest runs on, so Close first waits for them to settle as a capture does.
func (g *Guard) Close() {
	stopping := g.gate.Host.Closing()
	for deadline := time.Now().Add(answerPatience); stopping && g.Settling() && time.Now().Before(deadline); {
		time.Sleep(lingerPoll)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	if g.frozen() {
		return // what has come since does not concern a guest that was not waiting for it
	}
	g.interval.end()
	for f := range g.flows {
		if f.cutShort() || stopping && !f.settled() {
			f.lose()
		}
	}
}

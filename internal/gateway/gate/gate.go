// Package gate is the part of the gateway that no protocol changes: what an
// execution may do, what it may take from the host, and the way of a write through
// the ledger. A protocol reads a request, applies the Grant, and calls Record.
package gate

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/egresslog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Host is what all of a host's Gates share. It is safe for concurrent use.
type Host struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
	Log     *slog.Logger
	Dialer  *upstream.Dialer
	Limits  HostLimits
	// StandIns holds a StandIn for the ID of each policy that is being drilled.
	StandIns sync.Map
	// Life ends when the gateway closes, and with it any send still in flight.
	Life context.Context
	// Tasks counts the goroutines of the gateway and of every Gate that it has had.
	Tasks sync.WaitGroup

	closing atomic.Bool
	writes  atomic.Int64
	tokens  tokenCache
}

// Gate is one execution's way out. It is safe for concurrent use, once Ctx and
// Deliveries are set and Refresh has succeeded.
type Gate struct {
	Host    *Host
	Session catalog.Session
	// Build marks a template's build, which has no ledger.
	Build     bool
	Execution *ledger.Execution
	Limits    Limits
	// Fence may be nil. It is set before the first Refresh.
	Fence *upstream.Fence
	// Ctx ends when the execution is no longer served.
	Ctx        context.Context
	Deliveries *delivery.Tracker

	log   *egresslog.Log
	grant atomic.Pointer[Grant]
	poked chan struct{}

	mu         sync.Mutex
	uses       map[*Use]bool
	lastActive time.Time
}

// NewGate gives an execution its share of the host's limits.
func (h *Host) NewGate(s *catalog.Session, build bool, execution *ledger.Execution, log *egresslog.Log) *Gate {
	return &Gate{
		Host: h, Session: *s, Build: build, Execution: execution, Limits: h.Limits.forGuest(),
		log: log, poked: make(chan struct{}, 1), uses: map[*Use]bool{}, lastActive: time.Now(),
	}
}

// LastActive returns when a request or a tunnel was last open, which is now if
// one is. A connection that merely stays alive does not count, nor does a write that waits for approval.
func (g *Gate) LastActive() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	for u := range g.uses {
		if !u.waiting {
			return time.Now()
		}
	}
	return g.lastActive
}

// Use is a request or a tunnel in progress.
type Use struct {
	Allowed func(*Grant) bool
	Cut     func()

	// waiting is under the Gate's mu.
	waiting bool
}

func (g *Gate) setWaiting(u *Use, waiting bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	u.waiting = waiting
}

// Track calls Cut if the policy changes, from the one in under, to one that
// Allowed rejects.
func (g *Gate) Track(under *Grant, u *Use) (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.uses[u] = true
	if latest := g.grant.Load(); latest != under && !u.Allowed(latest) {
		u.Cut()
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.uses, u)
		if !u.waiting {
			g.lastActive = time.Now()
		}
	}
}

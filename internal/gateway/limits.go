package gateway

import (
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/budget"
)

// What one guest may take from the host.
const (
	maxWrites      = 64
	maxParses      = 2
	maxHeaderBytes = 64 << 10

	// A guest that goes faster than these waits. It may save up rateBurst of each.
	connectionsPerSecond = 1000
	requestsPerSecond    = 2000
	queriesPerSecond     = 1000
	ledgerCallsPerSecond = 200
	rateBurst            = 2000

	headerTimeout = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	// stallTimeout ends a transfer that makes no progress.
	stallTimeout = 2 * time.Minute
)

// hostLimits is what all of a host's guests share.
type hostLimits struct {
	connections, bodies, answers *budget.Pool
	// parses bounds the bodies being parsed, each of which can be many times its size.
	parses *semaphore.Weighted
}

func newHostLimits() hostLimits {
	return hostLimits{
		connections: &budget.Pool{Size: 4096, Own: 16, Most: 512},
		bodies:      &budget.Pool{Size: 256 << 20, Own: 1 << 20, Most: 2 * (MaxRequestBytes + 1)},
		answers:     &budget.Pool{Size: 256 << 20, Own: 1 << 20, Most: 64 << 20},
		parses:      semaphore.NewWeighted(int64(min(max(2*maxParses, runtime.NumCPU()), 8))),
	}
}

// guestLimits is one guest's part.
type guestLimits struct {
	connections, bodies, answers                  *budget.Share
	connecting, requesting, querying, usingLedger *rate.Limiter
}

func (h hostLimits) forGuest() guestLimits {
	return guestLimits{
		connections: h.connections.Share(), bodies: h.bodies.Share(), answers: h.answers.Share(),
		connecting: rate.NewLimiter(connectionsPerSecond, rateBurst), requesting: rate.NewLimiter(requestsPerSecond, rateBurst),
		querying: rate.NewLimiter(queriesPerSecond, rateBurst), usingLedger: rate.NewLimiter(ledgerCallsPerSecond, rateBurst),
	}
}

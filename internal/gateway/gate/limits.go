package gate

import (
	"runtime"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/budget"
)

// What one guest may take from the host.
const (
	// MaxRequestBytes bounds the body of a write.
	MaxRequestBytes = 32 << 20
	// MaxAnswerBytes bounds the body of an answer that is kept for replay.
	MaxAnswerBytes = 8 << 20
	// MaxWrites bounds the writes that are open at once.
	MaxWrites = 64
	maxParses = 2

	// A guest that goes faster than these waits. It may save up rateBurst of each.
	connectionsPerSecond = 1000
	requestsPerSecond    = 2000
	queriesPerSecond     = 1000
	ledgerCallsPerSecond = 200
	rateBurst            = 2000
)

// HostLimits is what all of a host's guests share.
type HostLimits struct {
	connections, bodies, answers *budget.Pool
	// parses bounds the bodies being parsed, each of which can be many times its size.
	parses *semaphore.Weighted
}

// NewHostLimits returns limits of which nothing has been taken.
func NewHostLimits() HostLimits {
	return HostLimits{
		connections: &budget.Pool{Size: 4096, Own: 16, Most: 512},
		bodies:      &budget.Pool{Size: 256 << 20, Own: 1 << 20, Most: 2 * (MaxRequestBytes + 1)},
		answers:     &budget.Pool{Size: 256 << 20, Own: 1 << 20, Most: 64 << 20},
		parses:      semaphore.NewWeighted(int64(min(max(2*maxParses, runtime.NumCPU()), 8))),
	}
}

// Limits is one guest's part.
type Limits struct {
	Connections, Bodies, Answers                  *budget.Share
	Connecting, Requesting, Querying, UsingLedger *rate.Limiter
	// To parse a body takes one of the guest's Parsing, and then one of HostParsing.
	Parsing, HostParsing *semaphore.Weighted
	writing, refreshing  *semaphore.Weighted
}

func (h HostLimits) forGuest() Limits {
	return Limits{
		Connections: h.connections.Share(), Bodies: h.bodies.Share(), Answers: h.answers.Share(),
		Connecting: rate.NewLimiter(connectionsPerSecond, rateBurst), Requesting: rate.NewLimiter(requestsPerSecond, rateBurst),
		Querying: rate.NewLimiter(queriesPerSecond, rateBurst), UsingLedger: rate.NewLimiter(ledgerCallsPerSecond, rateBurst),
		Parsing: semaphore.NewWeighted(maxParses), HostParsing: h.parses,
		writing: semaphore.NewWeighted(MaxWrites), refreshing: semaphore.NewWeighted(1),
	}
}

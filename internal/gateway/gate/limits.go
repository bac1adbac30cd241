package gate

import (
	"runtime"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/budget"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/spool"
)

// What one guest may take from the host.
const (
	// MaxRequestBytes bounds a body that is kept in memory, and so an email.
	MaxRequestBytes = 32 << 20
	// MaxSpooledBytes bounds a larger one. It has room for S3's part of 5 GiB in any framing.
	MaxSpooledBytes = 8 << 30
	// MaxAnswerBytes bounds the body of an answer that is kept for replay.
	MaxAnswerBytes = 8 << 20
	// MaxWrites bounds the writes that are open at once.
	MaxWrites = 64
	maxParses = 2
	maxScans  = 2

	// A guest that goes faster than these waits. It may save up rateBurst of each.
	connectionsPerSecond = 1000
	requestsPerSecond    = 2000
	queriesPerSecond     = 1000
	ledgerCallsPerSecond = 200
	rateBurst            = 2000
)

// HostLimits is what all of a host's guests share.
type HostLimits struct {
	Spool *spool.Spool

	connections, bodies, answers *budget.Pool
	// parses bounds the bodies being parsed, each of which can be many times its size.
	parses *semaphore.Weighted
}

// NewHostLimits returns limits of which nothing has been taken.
func NewHostLimits(spoolDir string) HostLimits {
	return HostLimits{
		Spool: &spool.Spool{
			Dir: spoolDir, MaxBytes: MaxSpooledBytes, Room: &budget.Pool{Size: 64 << 30, Most: 2 * MaxSpooledBytes}, Patience: QueueLimit,
		},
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
	Spool                                         spool.Share
	// Scanning bounds the spooled bodies that are being summed up.
	Scanning *semaphore.Weighted
	// Parsing bounds the guest's work that takes much memory for a moment.
	Parsing                          *semaphore.Weighted
	hostParsing, writing, refreshing *semaphore.Weighted
}

func (h HostLimits) forGuest() Limits {
	return Limits{
		Connections: h.connections.Share(), Bodies: h.bodies.Share(), Answers: h.answers.Share(),
		Connecting: rate.NewLimiter(connectionsPerSecond, rateBurst), Requesting: rate.NewLimiter(requestsPerSecond, rateBurst),
		Querying: rate.NewLimiter(queriesPerSecond, rateBurst), UsingLedger: rate.NewLimiter(ledgerCallsPerSecond, rateBurst),
		Spool: h.Spool.Share(), Scanning: semaphore.NewWeighted(maxScans),
		Parsing: semaphore.NewWeighted(maxParses), hostParsing: h.parses,
		writing: semaphore.NewWeighted(MaxWrites), refreshing: semaphore.NewWeighted(1),
	}
}

// AwaitParse waits for a turn to parse a body, which can take many times the body's
// size. Nothing parsed may outlive done. It fails only if the gate has closed.
func (g *Gate) AwaitParse() (done func(), _ *api.Refusal) {
	l := g.Limits
	if l.Parsing.Acquire(g.Ctx, 1) != nil {
		return nil, Busy()
	}
	if l.hostParsing.Acquire(g.Ctx, 1) != nil {
		l.Parsing.Release(1)
		return nil, Busy()
	}
	return func() { l.hostParsing.Release(1); l.Parsing.Release(1) }, nil
}

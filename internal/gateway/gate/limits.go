package gate

import (
	"context"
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
	// maxHostScans leaves turns for others when one guest has all of its own.
	maxHostScans = 2 * maxScans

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
	// scans bounds the spooled bodies being summed up, each of which can keep a core busy for minutes.
	scans *semaphore.Weighted
}

// NewHostLimits returns limits of which nothing has been taken.
func NewHostLimits(spoolDir string) HostLimits {
	return HostLimits{
		Spool: &spool.Spool{
			Dir: spoolDir, MaxBytes: MaxSpooledBytes, Room: &budget.Pool{Size: 64 << 30, Most: 2 * MaxSpooledBytes}, Patience: QueueLimit,
		},
		scans:       semaphore.NewWeighted(maxHostScans),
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
	// Parsing bounds the guest's work that takes much memory for a moment.
	Parsing                          *semaphore.Weighted
	hostParsing, writing, refreshing *semaphore.Weighted
	scanning, hostScanning           *semaphore.Weighted
}

func (h HostLimits) forGuest() Limits {
	return Limits{
		Connections: h.connections.Share(), Bodies: h.bodies.Share(), Answers: h.answers.Share(),
		Connecting: rate.NewLimiter(connectionsPerSecond, rateBurst), Requesting: rate.NewLimiter(requestsPerSecond, rateBurst),
		Querying: rate.NewLimiter(queriesPerSecond, rateBurst), UsingLedger: rate.NewLimiter(ledgerCallsPerSecond, rateBurst),
		Spool: h.Spool.Share(), scanning: semaphore.NewWeighted(maxScans), hostScanning: h.scans,
		Parsing: semaphore.NewWeighted(maxParses), hostParsing: h.parses,
		writing: semaphore.NewWeighted(MaxWrites), refreshing: semaphore.NewWeighted(1),
	}
}

// AwaitParse waits for a turn to parse a body, which can take many times the body's
// size. Nothing parsed may outlive done. It fails only if the gate has closed.
func (g *Gate) AwaitParse() (done func(), _ *api.Refusal) {
	return awaitTurn(g.Ctx, g.Limits.Parsing, g.Limits.hostParsing)
}

// AwaitScan waits for a turn to sum up a spooled body. That takes long and little memory, so
// it is not a turn to parse, for which small writes would have to wait. It fails only if ctx ends.
func (g *Gate) AwaitScan(ctx context.Context) (done func(), _ *api.Refusal) {
	return awaitTurn(ctx, g.Limits.scanning, g.Limits.hostScanning)
}

func awaitTurn(ctx context.Context, guest, host *semaphore.Weighted) (done func(), _ *api.Refusal) {
	if guest.Acquire(ctx, 1) != nil {
		return nil, Busy()
	}
	if host.Acquire(ctx, 1) != nil {
		guest.Release(1)
		return nil, Busy()
	}
	return func() { host.Release(1); guest.Release(1) }, nil
}

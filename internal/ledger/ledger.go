package ledger

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/segment"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/together"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Config is what a Ledger needs.
type Config struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
	// Store holds the archive, and the bodies that are too large for etcd.
	Store *store.Store
	// HostID stays the same across restarts. No two live processes share one.
	HostID string
	Log    *slog.Logger
	Timing Timing
	// Quota bounds each session's usage. A zero field sets no limit.
	Quota Usage
	// ViewBytes bounds the missed actions that executions keep in memory: 256 MiB.
	ViewBytes int64
	// MaxProposals bounds those that one session has pending: 20,000.
	MaxProposals int
}

// Timing holds the ledger's time limits. Zero fields take their defaults. None
// of them affects safety.
type Timing struct {
	// Call is how long etcd may take before it counts as down: 10 seconds.
	Call time.Duration
	// Patience is how long a request waits for an earlier one: 1 minute.
	Patience time.Duration
	// Send is how long upstream may take to answer in full: 10 minutes.
	Send time.Duration
	// Sweep is the least time between searches for overdue actions: 5 seconds.
	Sweep time.Duration
	// Retention is the time between searches for expired families: 10 minutes.
	Retention time.Duration
	// Proposal is how long one stays pending: 7 days.
	Proposal time.Duration
}

// Ledger is one host's access to every ledger in the cluster. It is safe for
// concurrent use.
type Ledger struct {
	cfg Config
	// process tells this run of the host from earlier ones.
	process string
	commits together.Committer

	tables *lru.Cache[store.Image, []segment.Entry]
	views  viewBudget
	// largeLoads has a place for each view that is reading a long history.
	largeLoads chan struct{}
	// unrecorded is the size of the results that could not be recorded yet.
	unrecorded atomic.Int64
	// sparing is set by SpareEtcd.
	sparing atomic.Bool

	// life ends with Run, which then waits for what was given to insist.
	life      context.Context
	end       context.CancelFunc
	retriesMu sync.Mutex
	retries   sync.WaitGroup
}

// New returns a Ledger. Call Run as well.
func New(cfg Config) *Ledger {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Timing = Timing{
		Call:      cmp.Or(cfg.Timing.Call, 10*time.Second),
		Patience:  cmp.Or(cfg.Timing.Patience, time.Minute),
		Send:      cmp.Or(cfg.Timing.Send, 10*time.Minute),
		Sweep:     cmp.Or(cfg.Timing.Sweep, 5*time.Second),
		Retention: cmp.Or(cfg.Timing.Retention, 10*time.Minute),
		Proposal:  cmp.Or(cfg.Timing.Proposal, 7*24*time.Hour),
	}
	cfg.MaxProposals = cmp.Or(cfg.MaxProposals, 20_000)
	cfg.ViewBytes = cmp.Or(cfg.ViewBytes, 256<<20)
	l := &Ledger{
		cfg: cfg, process: api.NewID("prc"),
		views: viewBudget{large: map[*Execution]int64{}}, largeLoads: make(chan struct{}, maxLargeLoads),
	}
	l.tables, _ = lru.New[store.Image, []segment.Entry](cachedTables) // the size is valid
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// Run does this host's background work until ctx ends: it puts in doubt what the
// host's earlier processes were sending. When it returns, results that could not
// be recorded are no longer retried.
func (l *Ledger) Run(ctx context.Context) {
	defer l.stop()
	l.doubtAbandoned(ctx)
	// A claim that was on its way to etcd when its process died can land late.
	if sleep(ctx, l.cfg.Timing.Call) {
		l.doubtAbandoned(ctx)
	}
	<-ctx.Done()
}

// Jobs returns the work that one host does for the whole cluster.
func (l *Ledger) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "overdue-actions", Do: func(ctx context.Context) (time.Duration, error) { return l.doubtOverdue(ctx, time.Now()) }},
		jobs.Every(l.cfg.Timing.Retention, "retention", l.expire),
		jobs.Every(time.Hour, "expire-proposals", l.ExpireProposals),
	}
}

func (l *Ledger) stop() {
	l.retriesMu.Lock()
	l.end()
	l.retriesMu.Unlock()
	l.retries.Wait()
}

// insist repeats try in the background until it succeeds or Run ends.
func (l *Ledger) insist(ctx context.Context, try func(context.Context) error) {
	l.retriesMu.Lock()
	defer l.retriesMu.Unlock()
	if l.life.Err() != nil {
		return
	}
	l.retries.Go(func() {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(l.life, cancel)()
		for pause := 20 * time.Millisecond; try(ctx) != nil && sleep(ctx, pause); {
			pause = min(2*pause, time.Second)
		}
	})
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

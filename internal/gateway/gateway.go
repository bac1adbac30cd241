package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/ca"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/egresslog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/reconcile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	// MaxRequestBytes bounds a body that is kept in memory. A larger one is spooled to disk.
	MaxRequestBytes = gate.MaxRequestBytes
	// MaxAnswerBytes bounds the body of an answer that is kept for replay.
	MaxAnswerBytes = gate.MaxAnswerBytes
	// Placeholder is what a guest has in place of a secret.
	Placeholder = "cairn-placeholder"

	// drainLimit is how long Close waits for sends.
	drainLimit = 5 * time.Second
)

// PointAnswered is the failpoint just after an answer is written, before it is
// seen. The send path's earlier ones are the ledger's.
const PointAnswered = delivery.PointAnswered

// With these, other packages need to import nothing below this one.
type (
	StandIn        = gate.StandIn
	StandInRequest = gate.StandInRequest
	Resets         = delivery.Resets
)

// Config is what a Gateway needs.
type Config struct {
	Catalog *catalog.Catalog
	Ledger  *ledger.Ledger
	Key     *keyring.Key
	// AllowPrivate lists the private ranges that rules may reach.
	AllowPrivate []netip.Prefix
	// LogDir holds the sessions' egress logs.
	LogDir string
	// SpoolDir is where large bodies are kept, in files with no name. It defaults to LogDir.
	SpoolDir string
	Log      *slog.Logger

	// Resolve and Dial replace the system's, if they are set.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// Gateway holds what a host's Ports share. It is safe for concurrent use.
type Gateway struct {
	cfg  Config
	host *gate.Host
	ca   *ca.Authority
	logs *egresslog.Logs
	// names tells which name a guest was given an address for, where only a
	// wildcard tunnel rule covers it.
	names *lru.Cache[lookUp, string]
	// tls is shared, so that guests can resume their sessions.
	tls *tls.Config
	// end ends the host's Life.
	end   context.CancelFunc
	began time.Time

	mu    sync.Mutex
	ports map[*Port]bool
}

type lookUp struct {
	family  string
	address netip.Addr
}

// New loads the cluster's CA, or makes it. The Gateway lasts until Close,
// whatever becomes of ctx.
func New(ctx context.Context, cfg Config) (*Gateway, error) {
	authority, err := ca.Load(ctx, cfg.Catalog, cfg.Key)
	if err != nil {
		return nil, err
	}
	names, err := lru.New[lookUp, string](1 << 16)
	if err != nil {
		return nil, err
	}
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	g := &Gateway{
		cfg: cfg, began: time.Now(), ca: authority, names: names, logs: &egresslog.Logs{Dir: cfg.LogDir}, ports: map[*Port]bool{},
		host: &gate.Host{
			Catalog: cfg.Catalog, Key: cfg.Key, Log: cfg.Log, Limits: gate.NewHostLimits(cmp.Or(cfg.SpoolDir, cfg.LogDir)),
			Dialer: &upstream.Dialer{AllowPrivate: cfg.AllowPrivate, Resolve: cfg.Resolve, Dial: cfg.Dial},
		},
	}
	g.tls = guestTLS(authority)
	g.host.Life, g.end = context.WithCancel(context.WithoutCancel(ctx))
	return g, nil
}

// Close refuses new writes, gives those in flight a few seconds, stores every
// Port's marks and closes them all. A send that is cut short is left in doubt.
// It returns once all that the Gateway started has ended: keep etcd open until then.
func (g *Gateway) Close() {
	g.host.Drain(drainLimit)
	var closing sync.WaitGroup
	for _, p := range g.allPorts() {
		closing.Go(p.Close)
	}
	closing.Wait()
	g.end()
	g.host.Tasks.Wait()
}

func (g *Gateway) allPorts() []*Port {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.ports))
}

// CACert returns, as PEM, the certificate that guests must trust.
func (g *Gateway) CACert() []byte { return g.ca.PEM() }

// CommandEnv returns the variables that the session's present policy gives to
// its commands: a Placeholder for each credential that names one, and for AWS's keys.
func (g *Gateway) CommandEnv(ctx context.Context, s *catalog.Session) (map[string]string, error) {
	env := map[string]string{}
	if s.PolicyID == "" {
		return env, nil
	}
	p, err := g.cfg.Catalog.Policies.Get(ctx, s.Project, s.PolicyID)
	if err != nil {
		return nil, err
	}
	for _, rule := range api.Sorted(p.Rules()) {
		addPlaceholders(env, rule.Credential)
	}
	return env, nil
}

// EgressLog returns a page of a session's latest verdicts on this host, oldest
// first. It holds no query, header or body.
func (g *Gateway) EgressLog(sessionID, cursor string) (api.Page[api.EgressEntry], error) {
	return g.logs.Page(sessionID, cursor)
}

// Forget removes a deleted session's egress log.
func (g *Gateway) Forget(sessionID string) {
	if err := g.logs.Remove(sessionID); err != nil {
		g.cfg.Log.Warn("gateway: could not remove an egress log", "session", sessionID, "error", err)
	}
}

// SetStandIn serves the sessions that start under a drill's policy from now until
// remove is called. With no StandIn, as after a restart, such a policy allows nothing.
func (g *Gateway) SetStandIn(policyID string, s StandIn) (remove func()) {
	g.host.StandIns.Store(policyID, s)
	return func() { g.host.StandIns.Delete(policyID) }
}

// ReconcileJob returns the cluster's job that settles doubts by asking their
// services. It must end before Close.
func (g *Gateway) ReconcileJob(pace reconcile.Pace) jobs.Job {
	return reconcile.Job(g.host, g.cfg.Ledger, pace)
}

// Die has the Gateway settle no more answers, and keep no more receipts. It is for tests, in which a host
// must die without its process.
func (g *Gateway) Die() {
	for _, p := range g.allPorts() {
		p.gate.Deliveries.Freeze()
		p.gate.Deliveries.Receipts.Abandon()
	}
}

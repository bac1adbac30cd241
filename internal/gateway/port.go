package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/egresslog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// Attachment is the host's side of one execution's network.
type Attachment struct {
	// Session has the execution's ID and epoch.
	Session *catalog.Session
	// Build marks a template's build, whose Session comes from BuildSession. It
	// has no ledger, so whatever needs one is refused.
	Build bool
	// TCP receives every connection that the guest makes, as a *net.TCPConn.
	TCP net.Listener
	DNS net.PacketConn
	// Destination returns where the guest meant a connection to go.
	Destination func(net.Conn) (netip.AddrPort, error)
	// Resets is not needed for a build.
	Resets Resets
}

// Port serves one execution. It is safe for concurrent use.
type Port struct {
	g         *Gateway
	session   catalog.Session
	net       Attachment
	execution *ledger.Execution
	log       *egresslog.Log
	receipts  *receipts.File
	// watchingResets is false until the first answer, which most restores never have.
	watchingResets bool
	resetsMu       sync.Mutex
	dns            guestdns.Server
	server         *http.Server
	guestAPI       http.Handler
	handoff        chan net.Conn

	ctx       context.Context
	cancel    context.CancelFunc
	opened    chan struct{}
	openOnce  sync.Once
	closeOnce sync.Once
	pace      pace
	calls     calls

	limits                       guestLimits
	writing, parsing, refreshing *semaphore.Weighted

	grant atomic.Pointer[grant]
	poked chan struct{}

	mu         sync.Mutex
	uses       map[*use]bool
	lastActive time.Time
}

// Attach serves a new execution, or one adopted after a restart. DNS is answered
// at once; connections wait for Open. If it fails, the listeners stay open.
func (g *Gateway) Attach(ctx context.Context, a Attachment) (*Port, error) {
	log, err := g.logs.Open(a.Session.ID)
	if err != nil {
		return nil, err
	}
	p := &Port{
		g: g, session: *a.Session, net: a, execution: g.cfg.Ledger.Attach(a.Session), log: log,
		handoff: make(chan net.Conn), opened: make(chan struct{}), poked: make(chan struct{}, 1),
		limits: g.limits.forGuest(), writing: semaphore.NewWeighted(maxWrites),
		parsing: semaphore.NewWeighted(maxParses), refreshing: semaphore.NewWeighted(1),
		uses: map[*use]bool{}, lastActive: time.Now(),
	}
	if _, err := p.refresh(ctx); err != nil {
		return nil, err
	}
	p.receipts, err = receipts.Open(log.Dir(), a.Session.ExecutionID)
	if err != nil {
		return nil, err
	}
	if err := p.recover(ctx); err != nil {
		p.receipts.Close()
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancel(g.life)
	p.dns = guestdns.Server{Resolved: p.resolved, Wait: func() error { return p.limits.querying.Wait(p.ctx) }}
	p.guestAPI = p.guestRoutes()
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.serve),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return p.ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ErrorLog:    slog.NewLogLogger(g.cfg.Log.Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true,
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing.Load() {
		p.cancel()
		p.receipts.Close()
		return nil, api.Errorf(api.CodeUnavailable, "hostd is stopping: try again once it is back")
	}
	g.ports[p] = true
	p.poke() // for a change made before the watchers knew of this Port
	g.tasks.Go(p.follow)
	g.tasks.Go(func() { p.dns.ServePackets(a.DNS) })
	g.tasks.Go(p.accept)
	g.tasks.Go(func() { _ = p.server.Serve(handoff{p}) }) // it fails only when the Port closes
	return p, nil
}

// Open lets the guest's connections through, those that are waiting too.
func (p *Port) Open() { p.openOnce.Do(func() { close(p.opened) }) }

// Marks returns what the guest knows, for a snapshot. Call it between Freeze and
// Thaw, while the VM is paused.
func (p *Port) Marks(ctx context.Context) (catalog.Marks, error) { return p.execution.Marks(ctx) }

// Close closes both listeners and every connection, and stores the marks. An
// answer that is not yet seen is lost. Sends that were claimed carry on, and
// are recorded.
func (p *Port) Close() {
	p.closeOnce.Do(func() {
		p.Freeze()
		p.receipts.Close()
		p.cancel()
		_, _ = p.net.TCP.Close(), p.net.DNS.Close()
		p.g.mu.Lock()
		delete(p.g.ports, p)
		p.g.mu.Unlock()
		p.grant.Load().closeIdle()

		defer p.execution.Close()
		ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
		defer cancel()
		if err := p.execution.Flush(ctx); err != nil {
			p.g.cfg.Log.Warn("gateway: could not store a session's marks", "session", p.session.ID, "error", err)
		}
	})
}

// LastActive returns when a request or a tunnel was last open, which is now if
// one is. A connection that merely stays alive does not count.
func (p *Port) LastActive() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.uses) > 0 {
		return time.Now()
	}
	return p.lastActive
}

// use is a request or a tunnel in progress.
type use struct {
	allowed func(*grant) bool
	cut     func()
}

// track calls cut if the policy changes, from the one in under, to one that
// allowed rejects.
func (p *Port) track(under *grant, u *use) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uses[u] = true
	if latest := p.grant.Load(); latest != under && !u.allowed(latest) {
		u.cut()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.uses, u)
		p.lastActive = time.Now()
	}
}

// The verdicts in the egress log, besides the codes of refusals.
const (
	verdictRead       = "read"
	verdictUnrecorded = "unrecorded"
	verdictTunnel     = "tunnel"
	verdictSent       = "sent"
	verdictReplayed   = "replayed"
	verdictAbandoned  = "abandoned"
	verdictCancelled  = "cancelled"
	verdictHandshake  = "tls_failed"
)

func (p *Port) note(entry api.EgressEntry) {
	entry.Time, entry.ExecutionID = time.Now().UTC(), p.session.ExecutionID
	entry.Method, entry.Host, entry.Path = clip(entry.Method, 32), clip(entry.Host, 260), clip(entry.Path, 512)
	metrics.Requests.WithLabelValues(entry.Verdict).Inc()
	if err := p.log.Add(entry); err != nil {
		p.g.cfg.Log.Debug("gateway: could not add to an egress log", "session", p.session.ID, "error", err)
	}
}

func clip(text string, limit int) string { return text[:min(len(text), limit)] }

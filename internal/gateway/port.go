package gateway

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestapi"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/web"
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
	// Fence, if set, stands before every connection upstream.
	Fence *upstream.Fence
}

// Port serves one execution. It is safe for concurrent use.
type Port struct {
	g     *Gateway
	net   Attachment
	gate  *gate.Gate
	guard *guard.Guard
	dns   guestdns.Server
	http  *web.Server

	// cancel ends the gate's Ctx.
	cancel    context.CancelFunc
	opened    chan struct{}
	openOnce  sync.Once
	closeOnce sync.Once

	// conns has each open *net.TCPConn as a key.
	conns sync.Map
}

// Attach serves a new execution, or one adopted after a restart. DNS is answered
// at once; connections wait for Open. If it fails, the listeners stay open.
func (g *Gateway) Attach(ctx context.Context, a Attachment) (*Port, error) {
	log, err := g.logs.Open(a.Session.ID)
	if err != nil {
		return nil, err
	}
	p := &Port{g: g, net: a, gate: g.host.NewGate(a.Session, a.Build, g.cfg.Ledger.Attach(a.Session), log), opened: make(chan struct{})}
	p.gate.Fence = a.Fence
	if _, err := p.gate.Refresh(ctx); err != nil {
		return nil, err
	}
	file, err := receipts.Open(log.Dir(), a.Session.ExecutionID)
	if err != nil {
		return nil, err
	}
	p.gate.Deliveries = &delivery.Tracker{Receipts: file, Resets: a.Resets, Log: g.cfg.Log, SessionID: a.Session.ID}
	if err := p.recover(ctx); err != nil {
		file.Close()
		return nil, err
	}
	p.gate.Ctx, p.cancel = context.WithCancel(g.host.Life)
	p.dns = guestdns.Server{Resolved: p.resolved, Wait: func() error { return p.gate.Limits.Querying.Wait(p.gate.Ctx) }}
	p.guard = guard.New(p.gate)
	p.http = web.NewServer(p.gate, p.guard, guestapi.New(p.gate, p.guard))

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.host.Closing() {
		p.cancel()
		file.Close()
		return nil, api.Errorf(api.CodeUnavailable, "hostd is stopping: try again once it is back")
	}
	g.ports[p] = true
	g.host.Tasks.Go(p.gate.Follow)
	g.host.Tasks.Go(func() { p.dns.ServePackets(a.DNS) })
	g.host.Tasks.Go(p.accept)
	g.host.Tasks.Go(func() { p.http.Run(a.TCP.Addr()) })
	return p, nil
}

// recover gives the ledger the answers that the guest saw or lost under an earlier hostd.
func (p *Port) recover(ctx context.Context) error {
	if p.net.Build {
		return nil // it has no ledger, and does not outlive its hostd
	}
	seen, err := p.gate.Deliveries.Recover(ctx, p.g.began)
	if err != nil {
		return err
	}
	return p.gate.Execution.Recall(ctx, seen)
}

// Open lets the guest's connections through, those that are waiting too.
func (p *Port) Open() { p.openOnce.Do(func() { close(p.opened) }) }

// Settle begins a capture. It holds back new answers to writes, and waits until
// those already written are seen or lost, and no guarded connection is in
// mid-exchange: for three seconds at most, and not past the end of ctx.
func (p *Port) Settle(ctx context.Context) {
	p.gate.Deliveries.Settle(ctx, p.guard.Settling, p.gate.Execution.Flush)
}

// Freeze says that the workload is about to stop. Until Thaw, no answer to a
// write is written, none becomes seen, and no guarded traffic goes upstream.
func (p *Port) Freeze() {
	p.gate.Deliveries.Freeze()
	p.guard.Freeze()
}

// Thaw says that the workload runs again.
func (p *Port) Thaw() {
	p.guard.Thaw()
	p.gate.Deliveries.Thaw()
}

// Marks returns what the guest knows, for a snapshot. Call it between Freeze and
// Thaw, while the VM is paused.
func (p *Port) Marks(ctx context.Context) (catalog.Marks, error) { return p.gate.Execution.Marks(ctx) }

// Close closes both listeners and every connection, and stores the marks. An
// answer that is not yet seen is lost, as is one that a guarded connection is waiting
// for. Sends that were claimed carry on, and are recorded.
func (p *Port) Close() {
	p.closeOnce.Do(func() {
		p.gate.Deliveries.Freeze()
		p.guard.Close()
		p.gate.Deliveries.Receipts.Close()
		p.cancel()
		// Cancelling cuts these too, but perhaps only after an answer has got out.
		for conn := range p.conns.Range {
			delivery.Abort(conn.(*net.TCPConn))
		}
		_, _ = p.net.TCP.Close(), p.net.DNS.Close()
		p.g.mu.Lock()
		delete(p.g.ports, p)
		p.g.mu.Unlock()
		p.gate.Grant().CloseIdle()

		defer p.gate.Execution.Close()
		ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
		defer cancel()
		if err := p.gate.Execution.Flush(ctx); err != nil {
			p.g.cfg.Log.Warn("gateway: could not store a session's marks", "session", p.gate.Session.ID, "error", err)
		}
	})
}

// LastActive returns when a request or a tunnel was last open, which is now if one is.
func (p *Port) LastActive() time.Time { return p.gate.LastActive() }

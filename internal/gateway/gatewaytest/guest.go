package gatewaytest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
)

// Guest is one execution, as the gateway sees it.
type Guest struct {
	Session *catalog.Session
	Host    *Host
	Port    *gateway.Port
	// Client trusts the gateway, and follows no redirect.
	Client *http.Client
	TLS    *tls.Config
	// TCP and DNS are the addresses of the Port's listeners.
	TCP, DNS string

	w *World

	mu           sync.Mutex
	destinations map[string]netip.AddrPort
	assumed      netip.AddrPort
}

// NewSession starts a session, in a family of its own, on the world's host.
func (w *World) NewSession() *Guest { return w.Start(w.Host, api.NewID("fam"), nil).Open() }

// Start makes a session in a family, from a checkpoint's marks or none. Its
// connections wait for Open.
func (w *World) Start(h *Host, familyID string, from catalog.Marks) *Guest {
	s := Must(w.Catalog.Sessions.Create(w.T.Context(), &catalog.Session{
		Meta: w.Catalog.Sessions.NewMeta(w.Project, api.Naming{}), PolicyID: w.PolicyID, LedgerID: w.LedgerID,
		FamilyID: familyID, ExecutionID: api.NewID("exe"), Epoch: 1,
	}, catalog.Request{}))
	Check(w.Operator().Begin(w.T.Context(), s, from))
	return w.Attach(h, s)
}

// Attach gives an execution a Port, as after a restart of its host.
func (w *World) Attach(h *Host, s *catalog.Session) *Guest { return w.attach(h, s, false) }

// NewBuild starts a template's build, under the world's policy.
func (w *World) NewBuild() *Guest {
	t := &catalog.Template{Meta: w.Catalog.Templates.NewMeta(w.Project, api.Naming{})}
	t.BuildPolicyID = w.PolicyID
	return w.attach(w.Host, gateway.BuildSession(t), true).Open()
}

func (w *World) attach(h *Host, s *catalog.Session, build bool) *Guest {
	tcp, dns := Must(net.Listen("tcp", "127.0.0.1:0")), Must(net.ListenPacket("udp", "127.0.0.1:0"))
	g := &Guest{
		Session: s, Host: h, w: w, TCP: tcp.Addr().String(), DNS: dns.LocalAddr().String(),
		TLS: &tls.Config{RootCAs: x509.NewCertPool()}, destinations: map[string]netip.AddrPort{},
	}
	g.TLS.RootCAs.AppendCertsFromPEM(h.Gateway.CACert())
	g.Client = &http.Client{
		Transport:     &http.Transport{DialContext: g.Dial, TLSClientConfig: g.TLS, MaxIdleConnsPerHost: 16, ResponseHeaderTimeout: 2 * time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	g.Port = Must(h.Gateway.Attach(w.T.Context(), gateway.Attachment{Session: s, Build: build, TCP: tcp, DNS: dns, Destination: g.destination, Resets: w.resets.of(s.ExecutionID)}))
	return g
}

// Open opens the Port.
func (g *Guest) Open() *Guest {
	g.Port.Open()
	return g
}

// Dial connects as the guest would to a host and port.
func (g *Guest) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", g.TCP)
	if err == nil {
		g.destinations[conn.LocalAddr().String()] = resolve(address)
	}
	return conn, err
}

// Assume says where connections are going that other programs make to TCP.
func (g *Guest) Assume(address string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.assumed = resolve(address)
}

func resolve(address string) netip.AddrPort {
	if literal, err := netip.ParseAddrPort(address); err == nil {
		return literal
	}
	host, port, err := net.SplitHostPort(address)
	Check(err)
	return netip.MustParseAddrPort(guestdns.Address(api.CanonicalHost(host)).String() + ":" + port)
}

func (g *Guest) destination(conn net.Conn) (netip.AddrPort, error) {
	if err := g.Host.own(conn, g.w.resets.of(g.Session.ExecutionID)); err != nil {
		return netip.AddrPort{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	to, ok := g.destinations[conn.RemoteAddr().String()]
	delete(g.destinations, conn.RemoteAddr().String())
	if !ok {
		to = g.assumed
	}
	return to, nil
}

// Capture does the gateway's part of a checkpoint.
func (g *Guest) Capture() (catalog.Marks, error) {
	g.Port.Settle(g.w.T.Context())
	g.Port.Freeze()
	defer g.Port.Thaw()
	return g.Port.Marks(g.w.T.Context())
}

// Checkpoint is a Capture that must succeed.
func (g *Guest) Checkpoint() catalog.Marks { return Must(g.Capture()) }

// SuspendAndResume captures the session, stops it, and starts it with the marks that
// were stored. paused, if set, is called between the capture and the stop.
func (g *Guest) SuspendAndResume(paused func()) *Guest {
	g.Port.Settle(g.w.T.Context())
	g.Port.Freeze()
	Must(g.Port.Marks(g.w.T.Context()))
	if paused != nil {
		paused()
	}
	g.Port.Close()
	return g.w.Attach(g.Host, g.NextEpoch()).Open()
}

// NextEpoch commits a new execution of the session, and leaves this one running.
func (g *Guest) NextEpoch() *catalog.Session {
	return Must(g.w.Catalog.Sessions.Update(g.w.T.Context(), g.w.Project, g.Session.ID, func(s *catalog.Session) error {
		s.Epoch, s.ExecutionID = s.Epoch+1, api.NewID("exe")
		return nil
	}))
}

// Supplant restores the session on a host, and leaves this execution running.
func (g *Guest) Supplant(h *Host, from catalog.Marks) *Guest {
	s := g.NextEpoch()
	Check(g.w.Operator().Begin(g.w.T.Context(), s, from))
	return g.w.Attach(h, s).Open()
}

// Restore rolls the session back.
func (g *Guest) Restore(from catalog.Marks) *Guest {
	g.Port.Close()
	return g.Supplant(g.Host, from)
}

// Fork starts a session from one of this session's checkpoints.
func (g *Guest) Fork(from catalog.Marks, mode api.LedgerMode) *Guest {
	family := g.Session.FamilyID
	if mode == api.LedgerIndependent {
		family = api.NewID("fam")
	}
	return g.w.Start(g.Host, family, from).Open()
}

// Package gatewaytest runs real gateways and ledgers over a real etcd, with
// loopback listeners in place of guests' networks. Whatever name a guest asks
// for, the gateway reaches only the test's own Upstream.
package gatewaytest

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Cluster is an etcd and a store, which many Worlds can share.
type Cluster struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
	Store   *store.Store
	// StoreDir is where the store keeps its files.
	StoreDir string
}

// NewCluster starts a cluster that ends with the test.
func NewCluster(t testing.TB) *Cluster { return newCluster(t, catalogtest.New) }

// NewScratchCluster is NewCluster with catalogtest.NewScratch.
func NewScratchCluster(t testing.TB) *Cluster { return newCluster(t, catalogtest.NewScratch) }

func newCluster(t testing.TB, open func(testing.TB) (*catalog.Catalog, *keyring.Key)) *Cluster {
	c := &Cluster{StoreDir: t.TempDir()}
	c.Catalog, c.Key = open(t)
	c.Store = Must(store.Open(c.StoreDir))
	return c
}

// Must is for set-up that has no reason to fail.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check is Must for a call with no result.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// World is one project, with a policy, a host and an upstream of its own.
type World struct {
	*Cluster
	T        testing.TB
	Project  string
	LedgerID string
	PolicyID string
	Upstream *Upstream
	Host     *Host
	// These apply to hosts started later.
	Quota        ledger.Usage
	MaxProposals int
	Timing       ledger.Timing
	AllowPrivate []netip.Prefix

	resets orphanages
}

// NewWorld returns a world whose policy allows nothing yet.
func (c *Cluster) NewWorld(t testing.TB) *World {
	w := &World{Cluster: c, T: t, Project: api.NewName("p"), Upstream: newUpstream(t)}
	t.Cleanup(w.resets.close)
	w.LedgerID = Must(c.Catalog.FindLedger(t.Context(), w.Project, api.DefaultLedger)).ID
	p := &catalog.Policy{Meta: c.Catalog.Policies.NewMeta(w.Project, api.Naming{})}
	w.PolicyID = Must(c.Catalog.Policies.Create(t.Context(), p, catalog.Request{})).ID
	w.Host = w.StartHost(api.NewID("hst"))
	return w
}

// Allow replaces the policy's rules. Each is named for its host, and trusts the
// Upstream's certificate.
func (w *World) Allow(rules ...api.EgressRule) {
	egress := map[string]api.EgressRule{}
	for _, rule := range rules {
		if !rule.Tunnels() && rule.CACert == "" {
			rule.CACert = w.Upstream.CACert
		}
		egress[rule.Host] = rule
	}
	Check(api.PolicyCreate{Egress: egress}.Validate())
	Must(w.Catalog.Policies.Update(w.T.Context(), w.Project, w.PolicyID, func(p *catalog.Policy) error {
		p.Egress = catalog.RulesOf(egress)
		return nil
	}))
}

// SetSecret makes or rotates a secret, and returns its ID.
func (w *World) SetSecret(name, value string, expires time.Time) string {
	set := func(s *catalog.Secret) error {
		s.Sealed, s.ExpiresAt = w.Key.Seal(s.ID, []byte(value)), expires
		return nil
	}
	s, err := w.Catalog.Secrets.Update(w.T.Context(), w.Project, name, set)
	if api.HasCode(err, api.CodeNotFound) {
		s = &catalog.Secret{Meta: w.Catalog.Secrets.NewMeta(w.Project, api.Naming{Name: name})}
		Check(set(s))
		s, err = w.Catalog.Secrets.Create(w.T.Context(), s, catalog.Request{})
	}
	return Must(s, err).ID
}

// Actions returns all of the project's, oldest first.
func (w *World) Actions() (all []api.Action) {
	for cursor := ""; ; {
		page := Must(w.Operator().List(w.T.Context(), w.Project, ledger.Filter{}, cursor))
		all, cursor = append(all, page.Items...), page.NextCursor
		if cursor == "" {
			return all
		}
	}
}

// Operator returns a ledger that no host's faults reach.
func (w *World) Operator() *ledger.Ledger {
	return ledger.New(ledger.Config{Catalog: w.Catalog, Key: w.Key, Store: w.Store, HostID: "operator"})
}

// Host is one run of hostd's gateway and ledger.
type Host struct {
	ID      string
	Ledger  *ledger.Ledger
	Gateway *gateway.Gateway
	// Etcd is the host's own way to etcd.
	Etcd   *Link
	LogDir string

	stop func()

	mu   sync.Mutex
	dead bool
	// conns has, for each connection from a guest, where it goes at a Kill.
	conns map[net.Conn]*orphans
}

type hostKey struct{}

// HostOf returns the host on which a failpoint was reached.
func HostOf(ctx context.Context) *Host {
	h, _ := ctx.Value(hostKey{}).(*Host)
	return h
}

// StartHost starts a host, or starts one again.
func (w *World) StartHost(id string) *Host {
	h := &Host{ID: id, Etcd: newLink(w.Catalog.Etcd), LogDir: w.Upstream.dir + "/" + id, conns: map[net.Conn]*orphans{}}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), hostKey{}, h))
	c := catalog.New(h.Etcd.client)
	h.Ledger = ledger.New(ledger.Config{Catalog: c, Key: w.Key, Store: w.Store, HostID: id, Timing: w.Timing, Quota: w.Quota, MaxProposals: w.MaxProposals})
	h.Gateway = Must(gateway.New(ctx, gateway.Config{
		Catalog: c, Ledger: h.Ledger, Key: w.Key, LogDir: h.LogDir, AllowPrivate: w.AllowPrivate, Resolve: w.Upstream.resolve,
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			conn, err := w.Upstream.dial(ctx, to)
			if err != nil {
				return nil, err
			}
			return conn, h.own(conn, nil)
		},
	}))
	var running sync.WaitGroup
	running.Go(func() { h.Ledger.Run(ctx) })
	for _, job := range h.Ledger.Jobs() {
		running.Go(func() { job.Repeat(ctx, slog.New(slog.DiscardHandler)) })
	}
	h.stop = sync.OnceFunc(func() { h.Gateway.Close(); cancel(); running.Wait() })
	w.T.Cleanup(func() { h.Kill(); h.Stop() })
	return h
}

// own ties a connection to the host's life. heirs is nil unless it is from a guest.
func (h *Host) own(conn net.Conn, heirs *orphans) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dead {
		_ = conn.Close()
		return net.ErrClosed
	}
	h.conns[conn] = heirs
	return nil
}

// Stop ends the host in good order.
func (h *Host) Stop() { h.stop() }

// Kill cuts the host off from etcd, upstream and its guests for good, which is
// all that they would see of its death. A failpoint's hook may call it.
func (h *Host) Kill() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dead = true
	h.Etcd.kill()
	// Nothing may go upstream once the receipts are no longer kept.
	for conn, heirs := range h.conns {
		if heirs == nil {
			_ = conn.SetWriteDeadline(time.Unix(1, 0)) // it fails only if it is closed
		}
	}
	h.Gateway.Die()
	for conn, heirs := range h.conns {
		heirs.adopt(conn)
		_ = conn.Close()
	}
	clear(h.conns)
}

// Dead reports whether Kill has been called.
func (h *Host) Dead() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.dead
}

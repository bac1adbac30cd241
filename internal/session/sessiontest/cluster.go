// Package sessiontest runs whole clusters in one process, with no VMs. Sessions,
// placement, failover, jobs, the catalog, the ledger and the calls between hosts
// are the real ones. Only package execution is replaced, by a model.
package sessiontest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failover"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/sweep"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// Project has all of a cluster's objects.
const Project = "default"

// Cluster is hosts that share an etcd and a store. They end with the test.
type Cluster struct {
	// Catalog is the test's own, and meets no faults.
	Catalog *catalog.Catalog
	// TemplateID is that of a template whose guest has run no commands.
	TemplateID string
	// Lease is that of the hosts that start from now on, in whole seconds.
	Lease time.Duration

	t       testing.TB
	key     *keyring.Key
	store   *store.Store
	outside *Outside
}

// NewCluster returns a cluster with no hosts, in an empty etcd.
func NewCluster(t testing.TB, etcd *clientv3.Client) *Cluster {
	c, ctx, dir := &Cluster{t: t, Catalog: catalog.New(etcd), Lease: cluster.Lease}, t.Context(), t.TempDir()
	var keyErr, storeErr error
	_, c.key, keyErr = c.Catalog.Join(ctx, filepath.Join(dir, "key"))
	c.store, storeErr = store.Config{Location: filepath.Join(dir, "store")}.Open(ctx)
	template := &catalog.Template{Meta: c.Catalog.Templates.NewMeta(Project, api.Naming{}), State: api.TemplateReady, Snapshot: &snapshot.Snapshot{
		Images: snapshot.Images{Memory: store.Zero(1 << 20), Disk: store.Zero(0), State: store.Zero(1)}, VCPUs: 1, WorkingSetIsOwn: true,
	}}
	_, err := c.Catalog.Templates.Create(ctx, template, catalog.Request{})
	if err := errors.Join(keyErr, storeErr, err, c.Catalog.BuildIndex(ctx)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.store.Close() })
	c.TemplateID = template.ID
	return c
}

// Host is a machine, and its hostd if that is running.
type Host struct {
	Machine
	ID string

	cluster *Cluster
	etcd    *clientv3.Client
	dir     string
	hostd   atomic.Pointer[Hostd]
}

// AddHost returns a host that reaches etcd through a client. Its hostd has yet to be started.
func (c *Cluster) AddHost(etcd *clientv3.Client) *Host {
	h := &Host{Machine: Machine{vms: map[string]*model{}}, ID: api.NewID("hst"), cluster: c, etcd: etcd, dir: c.t.TempDir()}
	c.t.Cleanup(h.Kill)
	return h
}

// Hostd is one run of a host's daemon.
type Hostd struct {
	Sessions *session.Manager
	Failover failover.Mover
	Sweeper  sweep.Sweeper

	killed atomic.Bool
	undo   []func()
}

// Hostd returns the one that is running, or nil.
func (h *Host) Hostd() *Hostd { return h.hostd.Load() }

// Kill ends the host's hostd as SIGKILL would: from this instant it changes neither etcd nor a VM.
func (h *Host) Kill() {
	if d := h.hostd.Swap(nil); d != nil {
		d.kill()
	}
}

// Stop ends the host's hostd as SIGTERM would.
func (h *Host) Stop() {
	if d := h.hostd.Swap(nil); d != nil {
		d.stop()
		d.killed.Store(true)
	}
}

func (d *Hostd) kill() {
	d.killed.Store(true)
	d.stop()
}

func (d *Hostd) stop() {
	for _, undo := range slices.Backward(d.undo) {
		undo()
	}
}

// Start starts a hostd, in the steps that package daemon takes. faults may be nil.
func (h *Host) Start(faults *Faults) error {
	d := new(Hostd)
	if err := d.open(h, faults); err != nil {
		d.kill()
		return err
	}
	h.hostd.Store(d)
	return nil
}

func (d *Hostd) open(h *Host, faults *Faults) error {
	log, key, chunks := slog.New(slog.DiscardHandler), h.cluster.key, h.cluster.store
	ctx, stop := context.WithCancel(context.Background())
	etcd := clientv3.NewCtxClient(ctx)
	etcd.KV, etcd.Lease, etcd.Watcher = faultyKV{h.etcd.KV, faults, &d.killed}, h.etcd.Lease, h.etcd.Watcher
	objects := catalog.New(etcd)
	var background sync.WaitGroup
	d.undo = append(d.undo, background.Wait, stop)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() { listener.Close() })
	members, err := cluster.New(objects, key, api.Host{ID: h.ID, Name: h.ID, PeerAddress: listener.Addr().String()})
	if err := cmp.Or(err, objects.DropPins(ctx, h.ID)); err != nil {
		return err
	}
	members.Lease = h.cluster.Lease
	actions := ledger.New(ledger.Config{Catalog: objects, Key: key, Store: chunks, HostID: h.ID, Log: log})
	background.Go(func() { actions.Run(ctx) })
	way, outside := gateway.Config{Catalog: objects, Ledger: actions, Key: key, LogDir: h.dir, Log: log}, h.cluster.outside
	if outside != nil {
		way.AllowPrivate, way.Dial = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, outside.dial(h.ID)
	}
	egress, err := gateway.New(ctx, way)
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() { egress.Close() })
	leave, err := members.Join(ctx, log)
	if err != nil {
		return err
	}
	work := tasks.New(log)
	vms := runner{&h.Machine, work.Context(), &d.killed, outside != nil}
	placer := &placement.Placer{HostID: h.ID, Cluster: members, Here: vms}
	peers := &http.Server{Handler: offers(placer), ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	background.Go(func() { _ = peers.Serve(members.Accept(listener)) }) // it fails once closed
	d.undo = append(d.undo, leave, work.Close, func() { peers.Close() })

	d.Sessions = session.New(session.Config{
		HostID: h.ID, Cluster: members, Catalog: objects, Key: key, Store: chunks, Ledger: actions, Gateway: egress, Executions: vms, Placer: placer, Tasks: work,
		Checkpoints: &checkpoint.Keeper{Catalog: objects, Store: chunks, Placer: placer, Tasks: work}, Consoles: h.dir,
	})
	if outside != nil {
		d.Sessions.Attach = outside.attach(h.ID, egress)
	}
	d.Failover, d.Sweeper = failover.Mover{Manager: d.Sessions}, sweep.Sweeper{Catalog: objects, Ledger: actions, Tasks: work}
	if err := d.Sessions.Adopt(ctx); err != nil {
		return err
	}
	if _, err := d.Failover.Rescue(ctx); err != nil {
		return err
	}
	all := append(actions.Jobs(), d.Failover.Job(), d.Failover.RecoverJob(), d.Sweeper.Job())
	// This job reads its whole backlog again after each fault, and has no older host to make up for.
	if faults == nil {
		all = append(all, jobs.Every(time.Second, "index", objects.FollowIndex))
	}
	background.Go(func() { jobs.Runner{Catalog: objects, HostID: h.ID, Lease: members.Lease, Log: log}.Run(ctx, all...) })
	return nil
}

func offers(placer *placement.Placer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in placement.Inquiry
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(placer.Offer(r.Context(), in)) // the caller has gone
	}
}

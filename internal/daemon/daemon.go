package daemon

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/drill"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/loglimit"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/server"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// daemon is hostd without its listeners. Its data directory must be locked.
type daemon struct {
	server.Config
	pager *pager.Client
	// peers is where other hosts connect. It is nil with the embedded etcd.
	peers  net.Listener
	mender *etcd.Mender
	// wentBack says why hostd must stop, once etcd has gone back in time.
	wentBack chan error
	undo     []func()
}

// open starts every part and adopts the VMs that are running.
func open(ctx context.Context, record hostRecord, log *slog.Logger) (_ *daemon, err error) {
	config := record.Config
	d := &daemon{pager: pager.NewClient(config.path("pager"))}
	d.Log = log
	defer func() {
		if err != nil {
			d.close()
			d.stopIdlePager(ctx)
		}
	}()
	machines, err := openMachines(ctx, config)
	if err != nil {
		return nil, err
	}
	driver := machines.Driver
	d.Info = api.Info{
		Version: config.Version, HostID: record.ID,
		VMM: driver.Platform().VMM, VMMVersion: driver.Platform().Version, Emulated: driver.Emulated(),
	}
	if err := d.openCatalog(ctx, record); err != nil {
		return nil, err
	}
	err = d.admit(ctx, config, driver)
	if err != nil {
		return nil, err
	}
	if err := d.buildIndex(ctx); err != nil {
		return nil, err
	}
	chunks, err := d.openStore(ctx, config)
	if err != nil {
		return nil, err
	}
	machines.Pager, machines.Store = d.pager, chunks
	if err := startPager(ctx, config, d.pager); err != nil {
		return nil, err
	}
	if err := d.openGateway(ctx, config, chunks); err != nil {
		return nil, err
	}
	if err := d.join(ctx); err != nil {
		return nil, err
	}
	if err := d.openSessions(ctx, config, machines); err != nil {
		return nil, err
	}
	d.Drills = drill.Open(ctx, d.Sessions, d.Key)
	d.undo = append(d.undo, d.Drills.Close)
	d.removeDropped(ctx, config, machines)
	d.startJobs(ctx, config)
	return d, nil
}

func (d *daemon) openGateway(ctx context.Context, config Config, chunks *store.Store) (err error) {
	log := loglimit.New(d.Log)
	d.Ledger = ledger.New(ledger.Config{
		Catalog: d.Catalog, Key: d.Key, Store: chunks, HostID: d.Info.HostID, Log: log,
		Quota: ledger.Usage{Etcd: config.LedgerMiB << 20, Store: config.LedgerStoreMiB << 20},
	})
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { d.Ledger.Run(running) })
	d.undo = append(d.undo, background.Wait, stop)

	d.Gateway, err = gateway.New(ctx, gateway.Config{
		Catalog: d.Catalog, Ledger: d.Ledger, Key: d.Key, AllowPrivate: config.AllowPrivate, Log: log,
		LogDir: config.path("egress"), SpoolDir: config.path("spool"),
	})
	if err == nil {
		d.undo = append(d.undo, func() { d.Gateway.Close() })
	}
	return err
}

// close stops every part, and leaves the pager and the VMs running.
func (d *daemon) close() {
	for _, undo := range slices.Backward(d.undo) {
		undo()
	}
	d.undo = nil
}

// stopIdlePager keeps a start that failed from leaving a process and a mount.
func (d *daemon) stopIdlePager(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	if volumes, err := d.pager.List(ctx); err == nil && len(volumes) == 0 {
		if err := d.pager.Shutdown(ctx); err != nil {
			d.Log.Error("stop the pager", "error", err)
		}
	}
}

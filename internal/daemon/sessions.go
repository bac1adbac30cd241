package daemon

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/build"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failover"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pool"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// openSessions assembles what runs VMs, and takes over from the previous hostd.
func (d *daemon) openSessions(ctx context.Context, config Config, machines *vmm.Host) (err error) {
	hostID, work := d.Info.HostID, tasks.New(d.Log)
	d.Executions, err = execution.NewHost(execution.Config{
		Machines: machines, Kernel: config.Tools.GuestKernel(), Agent: hostsetup.GuestAgent, CACert: d.Gateway.CACert(), Tasks: work,
	})
	if err != nil {
		return err
	}
	pools := pool.New(pool.Config{HostID: hostID, Catalog: d.Catalog, Store: machines.Store, Executions: d.Executions, Tasks: work})
	placer := &placement.Placer{HostID: hostID, Cluster: d.Cluster, Here: d.Executions, Pools: pools}
	d.Builder = &build.Builder{
		HostID: hostID, Catalog: d.Catalog, Store: machines.Store, Gateway: d.Gateway, Executions: d.Executions, Placer: placer, Tasks: work,
		Staging: config.path("staging"), AllowPrivate: config.AllowPrivate,
	}
	d.Sessions = session.New(session.Config{
		HostID: hostID, Cluster: d.Cluster, Catalog: d.Catalog, Store: machines.Store, Ledger: d.Ledger, Gateway: d.Gateway,
		Executions: d.Executions, Placer: placer, Tasks: work, Key: d.Key, Pools: pools, ShuttingDown: config.noPools,
		Checkpoints: &checkpoint.Keeper{Catalog: d.Catalog, Store: machines.Store, Placer: placer, Tasks: work},
		Consoles:    config.path("consoles"), EgressLogs: config.path("egress"), ShipLogs: !d.Cluster.Alone(),
	})
	d.Bare = &bare.Keeper{Dir: config.path("bare"), FreeMiB: machines.Limits.FreeMiB}
	work.Report("remove a benchmark's files", hostID, d.Bare.Clear())
	d.Failover = failover.Mover{Manager: d.Sessions}
	// Adopting and closing may both wait for a pager that hangs, so it is supervised throughout.
	d.supervisePager(ctx, config)
	d.undo = append(d.undo, work.Close)
	if err := d.Builder.FailUnfinished(ctx); err != nil {
		return err
	}
	if err := d.Sessions.Adopt(ctx); err != nil {
		return err
	}
	if _, err := d.Failover.Rescue(ctx); err != nil {
		return err
	}
	d.Executions.KeepSpares(config.SpareVMs)
	if !config.noPools {
		pools.Start()
	}
	return nil
}

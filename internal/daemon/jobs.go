package daemon

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/reconcile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/token"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/sweep"
)

// startJobs runs once the sessions have been adopted.
func (d *daemon) startJobs(ctx context.Context, config Config) {
	d.Collector.Ledger = d.Ledger
	sweeper := sweep.Sweeper{Catalog: d.Catalog, Ledger: d.Ledger, Tasks: d.Sessions.Tasks}
	all := append(d.Ledger.Jobs(), d.Ledger.NewArchiver(d.Info.Version, d.Cluster.Hosts).Job(), d.indexJob(), d.Failover.Job(), sweeper.Job())
	all = append(all, d.Gateway.ReconcileJob(reconcile.DefaultPace), token.SweepJob(d.Catalog, d.Key))
	if config.ExpiredRetention > 0 {
		all = append(all, sweeper.ExpiredJob(config.ExpiredRetention))
	}
	if config.ScrubInterval > 0 {
		all = append(all, d.Sessions.Checkpoints.ScrubJob(config.ScrubInterval))
	}
	if config.GCInterval > 0 {
		all = append(all, d.Collector.Job(config.GCInterval))
	}
	runner := jobs.Runner{Catalog: d.Catalog, HostID: d.Info.HostID, Lease: cluster.Lease, Log: d.Log}
	d.untilClose(ctx, func(ctx context.Context) { runner.Run(ctx, all...) })
}

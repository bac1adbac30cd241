package daemon

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/reconcile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/token"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/sweep"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/webhook"
)

// startJobs runs once the sessions have been adopted.
func (d *daemon) startJobs(ctx context.Context, config Config) {
	d.Collector.Ledger = d.Ledger
	sweeper := sweep.Sweeper{Catalog: d.Catalog, Ledger: d.Ledger, Tasks: d.Sessions.Tasks}
	all := append(d.Ledger.Jobs(), d.Ledger.NewArchiver(d.Info.Version, d.Cluster.Hosts).Job(), d.indexJob(), d.Failover.Job(), sweeper.Job())
	all = append(all, d.Gateway.ReconcileJob(reconcile.DefaultPace), token.SweepJob(d.Catalog, d.Key))
	sender := webhook.Sender{
		Objects: webhook.Objects{Catalog: d.Catalog, Key: d.Key},
		Dialer:  &upstream.Dialer{AllowPrivate: config.AllowPrivate}, Pace: webhook.DefaultPace, Log: d.Log,
	}
	all = append(append(all, sender.Job()), events.Log{Catalog: d.Catalog}.Jobs()...)
	if !d.Cluster.Alone() && !d.Sessions.ShuttingDown {
		all = append(all, d.Failover.RecoverJob())
	}
	if config.ExpiredRetention > 0 {
		all = append(all, sweeper.ExpiredJob(config.ExpiredRetention))
	}
	if config.ScrubInterval > 0 {
		all = append(all, d.Sessions.Checkpoints.ScrubJob(config.ScrubInterval))
	}
	if config.GCInterval > 0 {
		all = append(all, d.Collector.Job(config.GCInterval), d.Sessions.Checkpoints.CollectJob(d.Collector.Collect))
	}
	runner := jobs.Runner{Catalog: d.Catalog, HostID: d.Info.HostID, Lease: cluster.Lease, Log: d.Log}
	d.untilClose(ctx, func(ctx context.Context) { runner.Run(ctx, countFailures(all)...) })
	// Each host counts for itself, which keeps its metrics fresh and its checks short.
	count := countFailures([]jobs.Job{{Name: "count-storage", Do: d.countStorage}})[0]
	d.untilClose(ctx, func(ctx context.Context) { count.Repeat(ctx, d.Log) })
}

// countStorage rests for long enough that counting takes at most a twentieth of the time.
func (d *daemon) countStorage(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	err := d.Catalog.CountStorage(ctx)
	return max(time.Minute, 20*time.Since(began)), err
}

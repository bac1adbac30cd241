package daemon

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

// startJobs runs once the sessions have been adopted.
func (d *daemon) startJobs(ctx context.Context, config Config) {
	d.Collector.Ledger = d.Ledger
	all := slices.Concat(d.Sessions.Jobs(), d.Ledger.Jobs())
	all = append(all, d.Ledger.NewArchiver(d.Info.Version, d.Cluster.Hosts).Job())
	if config.GCInterval > 0 {
		all = append(all, d.Collector.Job(config.GCInterval))
	}
	runner := jobs.Runner{Etcd: d.Catalog.Etcd, HostID: d.Info.HostID, Lease: cluster.Lease, Log: d.Log}
	d.untilClose(ctx, func(ctx context.Context) { runner.Run(ctx, all...) })
}

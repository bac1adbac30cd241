package jobs

import (
	"context"
	"log/slog"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// retryPause is the wait before a host that has lost its lease stands again.
const retryPause = time.Second

// A Runner is one host's part in the elections.
type Runner struct {
	Catalog *catalog.Catalog
	// HostID stays the same across restarts. No two live processes share one.
	HostID string
	// Lease is how long the jobs wait for a runner that has fallen silent.
	Lease time.Duration
	Log   *slog.Logger
}

// Run stands for each job, and does those that it wins, until ctx ends. It
// returns once they have stopped and other hosts are free to take them.
func (r Runner) Run(ctx context.Context, jobs ...Job) {
	ifElected := map[string]func(context.Context){}
	for _, job := range jobs {
		ifElected[job.Name] = func(ctx context.Context) {
			r.Log.Info("this host runs a job for the cluster", "job", job.Name)
			job.Repeat(catalog.WithReason(ctx, job.Name), r.Log)
		}
	}
	for ctx.Err() == nil {
		err := r.Catalog.Stand(ctx, r.HostID, r.Lease, ifElected)
		if err != nil && ctx.Err() == nil {
			r.Log.Warn("this host runs no background jobs until it is elected again", "cause", err)
		}
		sleep(ctx, retryPause)
	}
}

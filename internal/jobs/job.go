// Package jobs runs the work that a cluster needs done once, however many hosts it has.
//
// Each job has an election, and its winner is the job's runner. A host stands
// only for the jobs that its flags turn on, so one with a job turned off cannot
// keep it from being done.
//
// A job's context ends when its host loses the election. A host that was paused
// may learn of that late, so the context also carries a mandate: the catalog and
// the ledger commit nothing for it once the winning key is gone. The store has
// no such mandate, and what a job does there must be safe beside another runner.
package jobs

import (
	"context"
	"log/slog"
	"time"
)

// A Job is work that is done again and again.
type Job struct {
	// Name is part of the election's keys, so every version must agree on it.
	Name string
	// Do does the work, if it is due. Even with an error, it returns how long to
	// wait before the next call. It must return soon after ctx ends.
	Do func(ctx context.Context) (wait time.Duration, err error)
}

// Every returns a job that is done at once, and then after each interval.
func Every(interval time.Duration, name string, do func(context.Context) error) Job {
	return Job{name, func(ctx context.Context) (time.Duration, error) { return interval, do(ctx) }}
}

// Repeat does the job until ctx ends, with no election.
func (j Job) Repeat(ctx context.Context, log *slog.Logger) {
	for ctx.Err() == nil {
		wait, err := j.Do(ctx)
		if err != nil && ctx.Err() == nil {
			log.Error("a background job failed", "job", j.Name, "error", err)
		}
		sleep(ctx, wait)
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

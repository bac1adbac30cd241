package gc

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const (
	lockPrefix = "/cairn/collect/lock"
	lockTTL    = 10 // seconds

	scheduleKey    = "collection"
	backgroundWait = "30m"
)

type schedule struct {
	// StartedAt is when a host last began a collection of its own accord.
	StartedAt time.Time `json:"started_at"`
}

// Job collects every interval. Its schedule outlasts restarts, and changes of runner.
func (c *Collector) Job(interval time.Duration) jobs.Job {
	return jobs.Job{Name: "collect", Do: func(ctx context.Context) (time.Duration, error) { return c.collectIfDue(ctx, interval) }}
}

func (c *Collector) collectIfDue(ctx context.Context, interval time.Duration) (wait time.Duration, err error) {
	last := schedule{time.Now().UTC()}
	if err := catalog.LoadOrSave(ctx, c.Catalog, scheduleKey, &last); err != nil {
		return min(interval, time.Minute), err
	}
	if wait := time.Until(last.StartedAt.Add(interval)); wait > 0 {
		return min(wait, interval), nil
	}
	unlock, err := c.lock(ctx, api.Duration(backgroundWait).Value())
	if err != nil {
		return interval, err
	}
	defer unlock()
	var latest schedule
	if _, err := c.Catalog.Load(ctx, scheduleKey, &latest); err != nil || !latest.StartedAt.Equal(last.StartedAt) {
		return interval, err // an earlier runner was first, or a host that predates the election
	}
	if err := c.Catalog.Save(ctx, scheduleKey, schedule{time.Now().UTC()}); err != nil {
		return interval, err
	}
	report, err := c.collect(ctx, api.GCRequest{Wait: backgroundWait})
	if err == nil && report.DeletedPacks+report.CompactedPacks > 0 {
		c.Log.Info("collected the store", "freed_bytes", report.FreedBytes, "store_bytes", report.StoreBytes)
	}
	return interval, err
}

// lock keeps two collections from copying the same data.
func (c *Collector) lock(ctx context.Context, limit time.Duration) (unlock func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	lease, err := c.Catalog.Etcd.Grant(waiting, lockTTL)
	if err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
	}
	session, err := concurrency.NewSession(c.Catalog.Etcd, concurrency.WithLease(lease.ID), concurrency.WithTTL(lockTTL))
	if err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
	}
	unlock = func() { _ = session.Close() } // or else its lease runs out
	err = concurrency.NewMutex(session, lockPrefix).Lock(waiting)
	if err == nil {
		return unlock, nil
	}
	unlock()
	if errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return nil, api.Errorf(api.CodeInUse, "another collection has not ended within %s: try again later, or with a longer --wait", limit)
	}
	return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
}

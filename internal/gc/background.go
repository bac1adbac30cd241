package gc

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const (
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
	unlock, err := c.Catalog.LockCollection(ctx, api.Duration(backgroundWait).Value())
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

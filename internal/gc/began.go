package gc

import (
	"context"
	"time"
)

// LastBegan returns when the latest background collection began or, before the first, when one was scheduled.
// It is zero if no host collects.
func (c *Collector) LastBegan(ctx context.Context) (time.Time, error) {
	var last schedule
	_, err := c.Catalog.Load(ctx, scheduleKey, &last)
	return last.StartedAt, err
}

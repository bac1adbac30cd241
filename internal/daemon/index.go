package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

// The index job starts again indexRetry after a failure. A build that had no room
// has stopped etcd's writes for a moment, so the next waits for indexRoomRetry.
const indexRetry, indexRoomRetry = 5 * time.Second, time.Hour

// buildIndex must come before the repairs begin, which find this host's sessions by the index.
func (d *daemon) buildIndex(ctx context.Context) error {
	err := d.Catalog.BuildIndex(ctx)
	if catalog.IsFull(err) {
		d.Log.Warn("lists may have to read every record until etcd has room for its index")
		d.mendToStart(ctx, d.mender)
		return nil
	}
	if err != nil {
		return fmt.Errorf("build the catalog's index: %w", err)
	}
	return nil
}

func (d *daemon) indexJob() jobs.Job {
	return jobs.Job{Name: "index", Do: func(ctx context.Context) (time.Duration, error) {
		err := d.Catalog.FollowIndex(ctx)
		if errors.Is(err, catalog.ErrNoRoomForIndex) {
			return indexRoomRetry, err
		}
		return indexRetry, err
	}}
}

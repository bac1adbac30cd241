package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

// indexRetry is the wait before the index job starts again after a failure.
const indexRetry = 5 * time.Second

// buildIndex must come before the repairs begin, which find this host's sessions by the index.
func (d *daemon) buildIndex(ctx context.Context) error {
	err := d.Catalog.BuildIndex(ctx)
	if catalog.IsFull(err) {
		d.Log.Warn("lists read every record until etcd has room for its index")
		return nil
	}
	if err != nil {
		return fmt.Errorf("build the catalog's index: %w", err)
	}
	return nil
}

func (d *daemon) indexJob() jobs.Job { return jobs.Every(indexRetry, "index", d.Catalog.FollowIndex) }

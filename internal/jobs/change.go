package jobs

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// failurePause is the wait after a failure of work that follows changes.
const failurePause = 5 * time.Second

// OnChange returns a job that is done at once, and then whenever a key under
// prefix has changed, with at least pause between.
func OnChange(c *catalog.Catalog, prefix string, pause time.Duration, name string, do func(context.Context) error) Job {
	return Job{name, func(ctx context.Context) (time.Duration, error) {
		changes := c.NewBell(catalog.Under(prefix))
		defer changes.Close()
		for {
			select {
			case <-changes.Rung:
			case <-ctx.Done():
				return 0, nil
			}
			if err := do(ctx); err != nil {
				return failurePause, err
			}
			sleep(ctx, pause)
		}
	}}
}

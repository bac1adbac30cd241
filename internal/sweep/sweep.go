// Package sweep removes the records that have been kept for long enough.
package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

const (
	sweepInterval = 10 * time.Minute
	// failureRetention is how long a caller has to read why a create failed.
	failureRetention = time.Hour
)

var errKept = errors.New("kept")

// Sweeper sweeps for the whole cluster.
type Sweeper struct {
	Catalog *catalog.Catalog
	Ledger  *ledger.Ledger
	Tasks   *tasks.Group
}

// Job is Sweep, for the elected runner.
func (s Sweeper) Job() jobs.Job {
	return jobs.Every(sweepInterval, "sweep", func(ctx context.Context) error { return s.Sweep(ctx, time.Now()) })
}

// Sweep purges what had been in the trash or failed for long enough at
// now, and the keys that deleted objects have left.
func (s Sweeper) Sweep(ctx context.Context, now time.Time) error {
	deletedFor := func(meta catalog.Meta, retention time.Duration) bool {
		return !meta.DeletedAt.IsZero() && now.Sub(meta.DeletedAt) >= retention
	}
	return errors.Join(
		session.FinishDeletions(ctx, s.Catalog, s.Ledger),
		purge(ctx, s, s.Catalog.Checkpoints, func(c *catalog.Checkpoint) bool { return deletedFor(c.Meta, api.TrashRetention) }),
		purge(ctx, s, s.Catalog.Templates, func(t *catalog.Template) bool { return deletedFor(t.Meta, failureRetention) }),
		purge(ctx, s, s.Catalog.Sessions, func(r *catalog.Session) bool { return deletedFor(r.Meta, failureRetention) }),
		purge(ctx, s, s.Catalog.Tokens, func(t *catalog.Token) bool { return t.Expired(now) }),
		s.removeStrayPoints(ctx),
		s.Catalog.RemoveStrayShares(ctx),
		s.removeRollbacks(ctx, now),
		s.removeLastPolicies(ctx),
	)
}

func purge[T any, P catalog.Record[T]](ctx context.Context, s Sweeper, table *catalog.Table[T, P], isDue func(P) bool) error {
	due := func(record P) error {
		if !isDue(record) {
			return errKept
		}
		return nil
	}
	for record, err := range table.Readable(ctx, "", s.Tasks.PassOver) {
		if err == nil && due(record) == nil {
			// The check is repeated in the transaction, in case of an undelete.
			err = table.Delete(ctx, record.Metadata().Project, record.Metadata().ID, due)
		}
		if err != nil && !errors.Is(err, errKept) && !api.HasCode(err, api.CodeNotFound) {
			return err
		}
	}
	return nil
}

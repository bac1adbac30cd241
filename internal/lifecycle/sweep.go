package lifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const (
	sweepInterval = 10 * time.Minute
	// failureRetention is how long a caller has to read why a create failed.
	failureRetention = time.Hour
)

var errKept = errors.New("kept")

// Jobs returns the work that one host does for the whole cluster. Start it after
// Adopt, and stop it before Close.
func (m *Manager) Jobs() []jobs.Job {
	all := []jobs.Job{
		jobs.Every(sweepInterval, "sweep", func(ctx context.Context) error { return m.Sweep(ctx, time.Now()) }),
		{Name: "rescue", Do: m.rescueLater},
	}
	if m.ScrubInterval > 0 {
		all = append(all, jobs.Job{Name: "scrub", Do: m.scrubIfDue})
	}
	return all
}

// rescueLater finishes a declaration of death that was cut short. It waits first:
// a runner is elected just when the last can be declared dead, and DeclareDead
// reports only the sessions that it takes itself.
func (m *Manager) rescueLater(ctx context.Context) (wait time.Duration, err error) {
	select {
	case <-time.After(sweepInterval):
		_, err = m.rescue(ctx)
	case <-ctx.Done():
	}
	return 0, err
}

// Sweep purges what had been in the trash, failed or expired for long enough at
// now, and the keys that deleted objects have left. An expired session stays:
// Terraform would take its absence as a reason to make it again.
func (m *Manager) Sweep(ctx context.Context, now time.Time) error {
	deletedFor := func(meta catalog.Meta, retention time.Duration) bool {
		return !meta.DeletedAt.IsZero() && now.Sub(meta.DeletedAt) >= retention
	}
	return errors.Join(
		m.finishDeletions(ctx),
		purge(ctx, m, m.Catalog.Checkpoints, func(c *catalog.Checkpoint) bool { return deletedFor(c.Meta, api.TrashRetention) }),
		purge(ctx, m, m.Catalog.Templates, func(t *catalog.Template) bool { return deletedFor(t.Meta, failureRetention) }),
		purge(ctx, m, m.Catalog.Sessions, func(s *catalog.Session) bool { return deletedFor(s.Meta, failureRetention) }),
		purge(ctx, m, m.Catalog.Tokens, func(t *catalog.Token) bool { return t.Expired(now) }),
		m.Catalog.RemoveStrayShares(ctx),
		m.removeLastPolicies(ctx),
	)
}

func purge[T any, P catalog.Record[T]](ctx context.Context, m *Manager, table *catalog.Table[T, P], isDue func(P) bool) error {
	due := func(record P) error {
		if !isDue(record) {
			return errKept
		}
		return nil
	}
	for record, err := range table.Readable(ctx, "", m.passOver) {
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

package lifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	sweepInterval = 10 * time.Minute
	// failureRetention is how long a caller has to read why a create failed.
	failureRetention = time.Hour
)

var errKept = errors.New("kept")

func (m *Manager) sweepRegularly() {
	for ticks := time.Tick(sweepInterval); ; {
		m.report("empty the trash", m.HostID, m.Sweep(m.ctx, time.Now()))
		select {
		case <-ticks:
			_, err := m.rescue(m.ctx)
			m.report("take over from a dead host", m.HostID, err)
		case <-m.ctx.Done():
			return
		}
	}
}

// Sweep purges what had been in the trash, failed or expired for long enough at
// now, and the keys that deleted objects have left. An expired session stays:
// Terraform would take its absence as a reason to make it again.
func (m *Manager) Sweep(ctx context.Context, now time.Time) error {
	deletedFor := func(meta api.Meta, retention time.Duration) bool {
		return !meta.DeletedAt.IsZero() && now.Sub(meta.DeletedAt) >= retention
	}
	return errors.Join(
		m.finishDeletions(ctx),
		purge(ctx, m.Catalog.Checkpoints, func(c *catalog.Checkpoint) bool { return deletedFor(c.Meta, api.TrashRetention) }),
		purge(ctx, m.Catalog.Templates, func(t *catalog.Template) bool { return deletedFor(t.Meta, failureRetention) }),
		purge(ctx, m.Catalog.Sessions, func(s *catalog.Session) bool { return deletedFor(s.Meta, failureRetention) }),
		purge(ctx, m.Catalog.Tokens, func(t *catalog.Token) bool { return t.Expired(now) }),
		m.Catalog.RemoveStrayShares(ctx),
		m.removeLastPolicies(ctx),
	)
}

func purge[T any, P catalog.Record[T]](ctx context.Context, table *catalog.Table[T, P], isDue func(P) bool) error {
	due := func(record P) error {
		if !isDue(record) {
			return errKept
		}
		return nil
	}
	for record, err := range table.All(ctx, "") {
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

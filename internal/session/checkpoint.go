package session

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// Checkpoint captures a session. If ctx ends first, there is no checkpoint.
func (m *Manager) Checkpoint(ctx context.Context, project string, create api.CheckpointCreate, request catalog.Request) (c *catalog.Checkpoint, err error) {
	meta := m.Catalog.Checkpoints.NewMeta(project, create.Naming)
	err = m.locked(ctx, project, create.SessionID, func(managed context.Context, s *catalog.Session) error {
		ctx, cancel := tasks.Until(ctx, managed)
		defer cancel()
		// A retry may have waited for the lock behind its own first attempt.
		c, err = m.Catalog.Checkpoints.Replay(ctx, project, request)
		if c != nil || err != nil {
			return err
		}
		if err := usable(s); err != nil {
			return err
		}
		if err := m.Catalog.Checkpoints.CheckName(ctx, project, meta.Name); err != nil {
			return err
		}
		if err := m.Catalog.CheckStorage(ctx, project, "it can have no new checkpoint"); err != nil {
			return err
		}
		m.syncFiles(ctx, s)
		if err := m.capture(ctx, s, func(state snapshot.Captured) (err error) {
			c, err = m.Checkpoints.Create(ctx, meta, s, state, create, request)
			return err
		}); err != nil {
			return fmt.Errorf("session %q could not be captured: %w", s.Name, err)
		}
		failpoint.Hit(ctx, PointCaptureRecorded)
		m.Tasks.Report("note a session's latest checkpoint", s.ID, m.update(ctx, s, func(s *catalog.Session) { s.ParentID = c.ID }))
		if create.Keep > 0 {
			m.Tasks.Report("purge old checkpoints", s.ID, m.Checkpoints.KeepLatest(managed, s, create.Keep))
		}
		return nil
	})
	return c, err
}

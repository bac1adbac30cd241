package session

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Drift says how far the world has moved on since a checkpoint. It wakes no
// session, but pauses a running source for a moment, as a capture would.
func (m *Manager) Drift(ctx context.Context, project, ref string) (api.Drift, error) {
	c, err := m.Checkpoints.Stored(ctx, project, ref)
	if err != nil {
		return api.Drift{}, err
	}
	drift := api.Drift{CheckpointID: c.ID}
	if drift.ActionsSince, err = m.Ledger.Since(ctx, c); err != nil {
		return drift, err
	}
	err = m.locked(ctx, project, c.CapturedFrom, func(ctx context.Context, s *catalog.Session) error {
		if !s.Alive() {
			return nil
		}
		changed, err := m.changedSince(ctx, s, c.Snapshot)
		if err == nil {
			drift.SourceChangedBytes = &changed
		}
		return err
	})
	if isAway(err) || api.HasCode(err, api.CodeNotFound) || store.IsDamage(err) {
		err = nil // there is nothing to compare
	}
	return drift, err
}

func (m *Manager) changedSince(ctx context.Context, s *catalog.Session, then snapshot.Snapshot) (int64, error) {
	stored, unstored := s.Snapshot.Images, int64(0)
	if v := m.vmOf(s.ID); v != nil {
		// Only sealing makes a VMM say which pages it has dirtied.
		paused, err := v.Pause()
		if err != nil {
			return 0, err
		}
		paused.Resume()
		defer paused.Abandon()
		if stored, unstored, err = paused.Unstored(ctx); err != nil {
			return 0, err
		}
	}
	memory, err := m.Store.ChangedBytes(ctx, then.Memory, stored.Memory)
	if err != nil {
		return 0, err
	}
	disk, err := m.Store.ChangedBytes(ctx, then.Disk, stored.Disk)
	return min(memory+disk+unstored, then.Memory.Size+then.Disk.Size), err
}

package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// CreateCheckpoint captures a session. If ctx ends first, there is no checkpoint.
func (m *Manager) CreateCheckpoint(ctx context.Context, project string, create api.CheckpointCreate, request catalog.Request) (c *catalog.Checkpoint, err error) {
	meta := m.Catalog.Checkpoints.NewMeta(project, create.Naming)
	err = m.locked(ctx, project, create.SessionID, func(managed context.Context, s *catalog.Session) error {
		ctx, cancel := until(ctx, managed)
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
		if err := m.capture(ctx, s, func(state captured) (err error) {
			record := newCheckpoint(meta, s, state)
			record.Unnamed = create.Name == "" && create.NamePrefix == ""
			record.Triggers, record.DeletionProtection, record.Care = create.Triggers, create.DeletionProtection, catalog.Care(create.Care)
			c, err = m.Catalog.CreateCheckpoint(ctx, record, s, request)
			return err
		}); err != nil {
			return fmt.Errorf("session %q could not be captured: %w", s.Name, err)
		}
		failpoint.Hit(ctx, PointCaptureRecorded)
		m.report("note a session's latest checkpoint", s.ID, m.update(ctx, s, func(s *catalog.Session) { s.ParentID = c.ID }))
		if create.Keep > 0 {
			m.report("purge old checkpoints", s.ID, m.keepLatest(managed, s, create.Keep))
		}
		return nil
	})
	return c, err
}

func newCheckpoint(meta catalog.Meta, s *catalog.Session, c captured) *catalog.Checkpoint {
	meta.CreatedAt = time.Now().UTC()
	return &catalog.Checkpoint{
		Snapshot: c.snapshot, Marks: c.marks, Epoch: s.Epoch,
		Meta:         meta,
		CapturedFrom: s.ID, ParentID: s.ParentID, TemplateID: s.TemplateID, LedgerID: s.LedgerID, FamilyID: s.FamilyID,
		Digest: digest(c.snapshot), VMM: c.snapshot.Platform.VMM, DiskOnly: !c.snapshot.Live(),
		MemoryMiB: int(c.snapshot.Memory.Size >> 20), DiskMiB: int(guest.RootBytes(c.snapshot.Disk.Size) >> 20),
		ChangedBytes: c.changedBytes, StoredBytes: c.storedBytes, PauseMillis: c.pause.Milliseconds(),
	}
}

// trashCapture records a checkpoint that goes straight to the trash.
func (m *Manager) trashCapture(ctx context.Context, s *catalog.Session, c captured, name string) (*catalog.Checkpoint, error) {
	record := newCheckpoint(m.Catalog.Checkpoints.NewMeta(s.Project, api.Naming{Name: name}), s, c)
	record.DeletedAt = record.CreatedAt
	return m.Catalog.CreateCheckpoint(ctx, record, s, catalog.Request{})
}

// keepLatest purges a session's older unnamed checkpoints, except protected ones.
func (m *Manager) keepLatest(ctx context.Context, s *catalog.Session, keep int) error {
	unnamed, err := m.newestFirst(ctx, s.Project, func(c *catalog.Checkpoint) bool {
		return c.CapturedFrom == s.ID && c.Unnamed && c.DeletedAt.IsZero()
	})
	if err != nil {
		return err
	}
	for _, c := range unnamed[min(keep, len(unnamed)):] {
		if err := m.DeleteCheckpoint(ctx, s.Project, c.ID, true); err != nil && !api.HasCode(err, api.CodeProtected) {
			return err
		}
	}
	return nil
}

func (m *Manager) newestFirst(ctx context.Context, project string, match func(*catalog.Checkpoint) bool) ([]*catalog.Checkpoint, error) {
	var found []*catalog.Checkpoint
	for c, err := range m.Catalog.Checkpoints.Readable(ctx, project, m.passOver) {
		if err != nil {
			return nil, err
		}
		if match(c) {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b *catalog.Checkpoint) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return found, nil
}

// UpdateCheckpoint changes a checkpoint's name, labels, protection or care.
func (m *Manager) UpdateCheckpoint(ctx context.Context, project, ref string, update api.CheckpointUpdate) (*catalog.Checkpoint, error) {
	return m.Catalog.Checkpoints.Update(ctx, project, ref, func(c *catalog.Checkpoint) error {
		c.UpdateMeta(update.MetaUpdate)
		api.Set(&c.DeletionProtection, update.DeletionProtection)
		api.Set(&c.Verify, update.Verify)
		api.Set(&c.OnDamage, update.OnDamage)
		api.Set(&c.OnDestroy, update.OnDestroy)
		c.Unnamed = c.Unnamed && update.Name == nil
		return nil
	})
}

// DeleteCheckpoint moves a checkpoint to the trash, or removes it for good.
// Its forks are not affected.
func (m *Manager) DeleteCheckpoint(ctx context.Context, project, ref string, purge bool) error {
	unprotected := func(c *catalog.Checkpoint) error {
		if c.DeletionProtection {
			return api.Errorf(api.CodeProtected, "checkpoint %q has deletion_protection: turn that off first", c.Name)
		}
		return nil
	}
	c, err := m.Catalog.Checkpoints.Get(ctx, project, ref)
	if err != nil {
		return err
	}
	if purge || c.OnDestroy == api.OnDestroyPurge {
		return m.Catalog.Checkpoints.Delete(ctx, project, c.ID, unprotected)
	}
	_, err = m.Catalog.Checkpoints.Update(ctx, project, c.ID, func(c *catalog.Checkpoint) error {
		if c.DeletedAt.IsZero() {
			c.DeletedAt = time.Now().UTC()
		}
		return unprotected(c)
	})
	return err
}

// UndeleteCheckpoint takes a checkpoint out of the trash. A name means the
// latest one there that had it.
func (m *Manager) UndeleteCheckpoint(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
	if !api.IsID(ref) {
		trashed, err := m.newestFirst(ctx, project, func(c *catalog.Checkpoint) bool { return c.Name == ref && !c.DeletedAt.IsZero() })
		if err != nil {
			return nil, err
		}
		if len(trashed) == 0 {
			return nil, api.Errorf(api.CodeNotFound, "the trash of project %q has no checkpoint %q", project, ref)
		}
		ref = trashed[0].ID
	}
	return m.Catalog.Checkpoints.Update(ctx, project, ref, func(c *catalog.Checkpoint) error {
		c.DeletedAt = time.Time{}
		return nil
	})
}

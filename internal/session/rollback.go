package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// listedActions bounds the actions that a rollback's record lists.
const listedActions = 200

// rollbackRecord is committed with the session's new snapshot, so a request
// can never roll back twice.
type rollbackRecord struct {
	catalog.Restore
	Waive bool `json:"waive,omitempty"`
	// Reported is set once the actions have been listed and waived.
	Reported bool `json:"reported"`
	// Unstarted is set from then until the session has started, if it is to run.
	Unstarted bool `json:"unstarted,omitempty"`
}

func rollbackKey(project, id string) string { return RollbackPrefix + project + "/" + id }

func rollbackID(project, requestID string) string { return api.DeriveID("rst", project+"/"+requestID) }

// FindRollback returns a rollback by its ID, or by its request ID.
func (m *Manager) FindRollback(ctx context.Context, project, ref string) (api.Restore, error) {
	for _, id := range []string{rollbackID(project, ref), ref} {
		var record rollbackRecord
		if found, err := m.Catalog.Load(ctx, rollbackKey(project, id), &record); found || err != nil {
			return record.View(), err
		}
	}
	return api.Restore{}, api.Errorf(api.CodeNotFound, "project %q has no restore %q", project, ref)
}

// Rollback returns a session to a checkpoint. A suspended session stays
// suspended. by is recorded with any waivers.
func (m *Manager) Rollback(ctx context.Context, project, ref, by string, create api.RestoreCreate) (api.Restore, error) {
	requestID := cmp.Or(create.RequestID, rand.Text())
	record := rollbackRecord{Waive: create.Waive, Restore: catalog.Restore{
		ID: rollbackID(project, requestID), RequestID: requestID, CreatedAt: time.Now().UTC(), ActionsNotUndone: []catalog.Action{},
	}}
	err := m.lockedFirst(ctx, project, ref, func(ctx context.Context, s *catalog.Session) error {
		repeated, err := m.Catalog.Load(ctx, rollbackKey(project, record.ID), &record)
		switch {
		case err != nil:
			return err
		case !repeated:
			if err := m.rewind(ctx, s, create, &record); err != nil {
				return err
			}
		case record.SessionID != s.ID:
			return api.Errorf(api.CodeKeyReused, "request_id %q has already rolled back another session, %s: use a new one", record.RequestID, record.SessionID)
		}
		if !record.Reported {
			if err := m.reportRollback(ctx, s, by, &record); err != nil {
				return err
			}
		}
		return m.startRolledBack(ctx, s, &record)
	})
	return record.View(), err
}

// startRolledBack is a rollback's last step, which a repeated request takes again if it failed.
func (m *Manager) startRolledBack(ctx context.Context, s *catalog.Session, record *rollbackRecord) error {
	if !record.Unstarted {
		return nil
	}
	if s.Alive() && s.DesiredState == api.DesiredActive && m.vmOf(s.ID) == nil {
		if err := m.start(ctx, s); err != nil {
			return err
		}
	}
	record.Unstarted = false
	m.Tasks.Report("note a rollback's end", record.ID, m.Catalog.Save(ctx, rollbackKey(s.Project, record.ID), record))
	return nil
}

// rewind saves the session's present state, and swaps in the checkpoint's.
func (m *Manager) rewind(ctx context.Context, s *catalog.Session, create api.RestoreCreate, record *rollbackRecord) error {
	if err := usable(s); err != nil {
		return err
	}
	c, err := m.restorable(ctx, s.Project, create.CheckpointID, create.FromDisk)
	if err != nil {
		return err
	}
	if err := m.checkLineage(ctx, s, c); err != nil {
		return err
	}
	if err := checkWrites(s, c); err != nil {
		return err
	}
	if !create.Discard {
		if err := m.Catalog.CheckStorage(ctx, s.Project, "a restore must discard the session's present state"); err != nil {
			return err
		}
	}
	// A session must not give up a good state for one that cannot start.
	if integrity, cause, err := m.Checkpoints.Inspect(ctx, c, api.VerifyQuick); err != nil {
		return err
	} else if integrity != api.IntegrityOK {
		if c.Snapshot.Live() {
			cause += ". If its disk is whole, --from-disk opens its files"
		}
		return api.Errorf(api.CodeDamaged, "checkpoint %q is %s, so session %q was left as it is: %s", c.Name, integrity, s.Name, cause)
	}

	record.SessionID, record.CheckpointID, record.FromDisk = s.ID, c.ID, create.FromDisk
	swap := func() error {
		// Only now is there a pin, and the checkpoint may have been purged and collected since it was read.
		c, err := m.restorable(ctx, s.Project, c.ID, create.FromDisk)
		if err != nil {
			return err
		}
		return m.write(ctx, s, func(s *catalog.Session, save catalog.SaveFunc) Event {
			s.RewindTo(c.Snapshot, c.Marks)
			if ledger.WasStaged(c.Marks) {
				s.SetWrites(api.WritesStaged)
			}
			s.ParentID, s.Epoch, s.Error = c.ID, s.Epoch+1, nil
			s.CallOffRecovery()
			save(rollbackKey(s.Project, record.ID), record)
			if s.DesiredState == api.DesiredActive {
				return Start
			}
			return resting(s)
		})
	}
	if create.Discard {
		err = m.pinnedFor(ctx, s, swap)
	} else if err = m.captureLast(ctx, s, func(present snapshot.Captured) error {
		safety, err := m.Checkpoints.CreateInTrash(ctx, api.NewName("before-restore-"), s, present)
		if err != nil {
			return err
		}
		record.SafetyCheckpointID = safety.ID
		failpoint.Hit(ctx, PointRollbackSaved)
		return swap()
	}); err != nil {
		err = fmt.Errorf("session %q could not be saved first, so it was not rolled back (discarding its state skips that): %w", s.Name, err)
	}
	if err != nil {
		return err
	}
	failpoint.Hit(ctx, PointRollbackRecorded)
	m.stopVM(s, "was rolled back")
	m.dropCrashed(s.ID)
	return nil
}

// checkLineage accepts the checkpoints of the session's family, and those
// that the family descends from. Any other has marks that mean nothing to it.
func (m *Manager) checkLineage(ctx context.Context, s *catalog.Session, c *catalog.Checkpoint) error {
	if c.FamilyID == s.FamilyID {
		return nil
	}
	for id := s.CheckpointID; id != ""; {
		if id == c.ID {
			return nil
		}
		ancestor, err := m.Catalog.Checkpoints.Get(ctx, s.Project, id)
		if api.HasCode(err, api.CodeNotFound) {
			break
		}
		if err != nil {
			return err
		}
		id = ancestor.ParentID
	}
	return api.Errorf(api.CodeInvalid, "checkpoint %q is not from the family of session %q or its ancestors: fork the checkpoint instead", c.Name, s.Name)
}

// reportRollback lists, and perhaps waives, what the rollback did not undo.
// It runs before the gateway opens, so the agent meets no hold in between.
func (m *Manager) reportRollback(ctx context.Context, s *catalog.Session, by string, record *rollbackRecord) error {
	if err := m.settle(ctx, s); err != nil {
		return err
	}
	missed, count, err := m.Ledger.Missed(ctx, s, listedActions)
	if err != nil {
		return err
	}
	record.ActionsNotUndone, record.ActionsNotUndoneCount = catalog.ActionsOf(missed), count
	if record.Waive {
		if _, err := m.Ledger.Waive(ctx, s, by, api.WaiverCreate{All: true, Reason: "restore " + record.ID}); err != nil {
			return err
		}
	}
	record.Reported, record.Unstarted = true, s.DesiredState == api.DesiredActive
	return m.Catalog.Save(ctx, rollbackKey(s.Project, record.ID), record)
}

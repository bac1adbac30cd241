package session

import (
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// ending is one way for a session to end.
type ending struct {
	purge bool
	// due is false if the session is to live on after all.
	due func(*catalog.Session) bool
	// why completes the sentence "session X …".
	why string
	// record notes the end in the catalog.
	record func(context.Context, *catalog.Session) error
}

func (how ending) keepsNothing(s *catalog.Session) bool {
	return how.purge || s.OnDestroy == api.OnDestroyPurge || !s.Alive()
}

// lockToEnd takes a session's lock next, and does not wait for ever on its
// holder. A start is cut short, which loses nothing. A capture gives up on a
// hung guest by itself, and is cut short only if nothing is to be kept.
func (m *Manager) lockToEnd(ctx context.Context, project, id string, how ending) (unlock func(), err error) {
	for began := time.Now(); ; {
		waiting, cancel := context.WithTimeout(ctx, vmm.HangTimeout/12)
		unlock, err := m.locks.LockFirst(waiting, id)
		cancel()
		if err == nil || ctx.Err() != nil {
			return unlock, err
		}
		s, err := m.Catalog.Sessions.Get(ctx, project, id)
		switch {
		case err != nil:
			return nil, err
		case !how.due(s):
		case how.keepsNothing(s):
			m.starts.interrupt(id)
			m.operations.interrupt(id)
			if v := m.vmOf(id); v != nil {
				// As a crash, this is recorded even if the purge gets no further.
				v.Interrupt(fmt.Errorf("%w: %w", vmm.ErrExited, errInterrupted))
			}
		case time.Since(began) > vmm.HangTimeout:
			m.starts.interrupt(id)
		}
	}
}

// end stops a session for good, if that is due, and then calls after.
func (m *Manager) end(ctx context.Context, project, ref string, how ending, after operation) error {
	lock := func(ctx context.Context, id string) (func(), error) { return m.lockToEnd(ctx, project, id, how) }
	return m.lockedBy(ctx, project, ref, lock, func(ctx context.Context, s *catalog.Session) (err error) {
		if !how.due(s) {
			return m.reconciled(after)(ctx, s)
		}
		if needsExecution(s) && m.vmOf(s.ID) == nil {
			m.keepCrashed(s) // a purge does not stop to record a crash
		}
		purge := how.keepsNothing(s)
		if purge {
			// Reconciling could wait for the pager, to store a disk that nobody wants.
			err = how.record(ctx, s)
		} else {
			err = m.reconciled(func(ctx context.Context, s *catalog.Session) error { return m.trash(ctx, s, how) })(ctx, s)
		}
		if err != nil {
			m.repairIfUnsure(s, err)
			return err
		}
		failpoint.Hit(ctx, PointDeleteRecorded)
		m.dropCrashed(s.ID)
		m.stopVM(s, how.why)
		m.repairs.forget(s.ID)
		m.Tasks.Report("forget a session's marks", s.ID, m.Ledger.Forget(ctx, s))
		if s.CheckpointEvery != "" {
			m.removePoints(ctx, s)
		}
		if s.CheckpointID != "" {
			m.Tasks.Report("delete a capture that has no forks", s.CheckpointID, m.Checkpoints.DeleteIfUnused(ctx, project, s.CheckpointID, purge))
		}
		return after(ctx, s)
	})
}

// trash records a session's end, once the most that can be saved of it is in the
// trash, under its name: its memory and disk, or its disk, or its last stored snapshot.
func (m *Manager) trash(ctx context.Context, s *catalog.Session, how ending) error {
	commit := func(c snapshot.Captured) error {
		if _, err := m.Checkpoints.CreateInTrash(ctx, s.Name, s, c); err != nil {
			return err
		}
		failpoint.Hit(ctx, PointDeleteSaved)
		return how.record(ctx, s)
	}
	err := m.insist(ctx, s, func() error { return m.captureLast(ctx, s, commit) })
	if err != nil && s.Unsalvaged && execution.DiskIsLost(err) {
		m.Tasks.Log.Warn("a session's disk is lost, so its last stored snapshot goes to the trash", "session", s.ID, "cause", err)
		err = m.pinned(ctx, func() error {
			c, err := m.Checkpoints.Latest(ctx, s)
			switch {
			case err != nil:
				return err
			case c != nil:
				return commit(snapshot.Captured{Snapshot: c.Snapshot, Marks: c.Marks})
			}
			return commit(snapshot.Captured{Snapshot: s.Snapshot, Marks: s.Marks})
		})
	}
	if err != nil {
		return fmt.Errorf("session %q could not be saved to the trash, so it was kept (purging it skips that): %w", s.Name, err)
	}
	return nil
}

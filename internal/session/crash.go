package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// recordCrash is for a session whose VM has gone. why is the cause, unless its execution knows better.
func (m *Manager) recordCrash(ctx context.Context, s *catalog.Session, why error, loss api.Loss) (err error) {
	var remains execution.Remains
	if v := m.withdraw(s.ID); v != nil {
		remains, why = v, context.Cause(v.Context())
		v.Halt(vmm.ErrExited)
	} else if remains, err = m.Executions.Find(s.ExecutionID); err != nil {
		return err
	}
	m.keepCrashed(s)
	cause := api.Errorf(api.CodeGuestFailed, "%v", remains.Explain(ctx, fmt.Errorf("session %q crashed: %w", s.Name, why)))
	m.saveConsole(s.ID, remains)
	m.Tasks.Log.Warn("session crashed", "session", s.ID, "cause", cause.Detail)
	if err := m.advance(ctx, s, Crash, func(s *catalog.Session) {
		s.Error, s.Unsalvaged = catalog.ProblemOf(cause), true
		// Whoever stops a VM on purpose says what follows.
		if !errors.Is(why, errStoppedByForce) && !errors.Is(why, errInterrupted) {
			noteLoss(s, loss)
		}
	}); err != nil {
		return err
	}
	if s.AwaitsStore() {
		return nil // its disk lies over a capture that the store lacks: see tellForks
	}
	// Whoever next needs the disk tries again, and hears why it fails.
	m.Tasks.Report("store a crashed session's disk", s.ID, m.salvage(ctx, s))
	return nil
}

// salvage makes a crashed execution's disk the session's snapshot. A guest
// that boots from it remembers no answers, so it starts with no marks.
// A session that is recovering goes back to a checkpoint instead, if it keeps any.
func (m *Manager) salvage(ctx context.Context, s *catalog.Session) error {
	if !s.Unsalvaged {
		return nil
	}
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	remains, err := m.Executions.Find(s.ExecutionID)
	if err != nil {
		return err
	}
	m.keepCrashed(s)
	return m.pinnedFor(ctx, s, func() error {
		if s.Recovering() {
			rewound, err := m.rewindCrashed(ctx, s, remains)
			if err != nil {
				return err
			}
			if rewound {
				m.dropCrashed(s.ID)
				return nil
			}
		}
		disk, err := remains.Salvage(ctx, s.Snapshot.Disk)
		if err != nil {
			return fmt.Errorf("store the disk that it crashed with: %w", err)
		}
		failpoint.Hit(ctx, PointSalvageStored)
		if err := m.update(ctx, s, func(s *catalog.Session) {
			s.RewindTo(diskOnly(s.Snapshot, disk), nil)
			s.Epoch++
			if s.Recovering() {
				s.LastRecovery.From = api.FromDisk
			}
		}); err != nil {
			return err
		}
		failpoint.Hit(ctx, PointSalvageRecorded)
		m.dropCrashed(s.ID)
		return nil
	})
}

func diskOnly(of snapshot.Snapshot, disk store.Image) snapshot.Snapshot {
	of.Images = snapshot.Images{Memory: store.Zero(of.Memory.Size), Disk: disk}
	return of
}

// keepCrashed notes that this host has the remains of a session's execution.
func (m *Manager) keepCrashed(s *catalog.Session) {
	m.mu.Lock()
	older := m.crashed[s.ID].executionID
	m.crashed[s.ID] = crash{s.Project, s.ExecutionID}
	m.mu.Unlock()
	if older != "" && older != s.ExecutionID {
		m.removeRemains(older) // no repair has come round to it
	}
}

// dropCrashed removes them, if it has.
func (m *Manager) dropCrashed(sessionID string) {
	m.mu.Lock()
	executionID := m.crashed[sessionID].executionID
	delete(m.crashed, sessionID)
	m.mu.Unlock()
	if executionID != "" {
		m.removeRemains(executionID)
	}
}

// removeRemains removes whatever is left of an execution that this process does not run.
func (m *Manager) removeRemains(executionID string) {
	remains, err := m.Executions.Find(executionID)
	m.Tasks.Report("remove a VM's files", executionID, err)
	if err == nil {
		remains.Remove()
	}
}

// Recover rewrites the record of a session whose host is lost, and gives it to
// hostID. One that had a VM goes back to the last state that reached the store,
// and waits there as crashed, since work has been lost and its owner may prefer
// another checkpoint. A repair starts an automatic one, if its host has just been declared
// dead. A host that merely has no record, as after a restore from a backup, may still run it.
func Recover(ctx context.Context, s *catalog.Session, hostID string, checkpoints *checkpoint.Keeper, declared bool) error {
	if !declared {
		s.CallOffRecovery()
	} else if s.Automatic() && (HasVM(s.State) || s.Unsalvaged && s.Recovering()) && !s.AwaitsStore() {
		c, err := checkpoints.ToResume(ctx, s, api.VerifyQuick)
		if err == nil {
			err = leaveLostHost(s, c)
		}
		s.HostID = hostID
		return err
	}
	s.HostID, s.RecoveryTrouble = hostID, nil
	if s.AwaitsStore() {
		if err := recoverLiveFork(ctx, s, checkpoints); err != nil {
			return err
		}
	}
	if !s.Hosted() {
		return nil
	}
	if s.State == starting && !s.Unsalvaged {
		s.Epoch++ // its gateway had not opened, so it can simply start again
		return nil
	}
	c, err := checkpoints.Latest(ctx, s)
	if err != nil {
		return err
	}
	from := "the state in which it last started"
	s.RewindTo(s.Snapshot, s.Marks)
	if c != nil {
		s.RewindTo(c.Snapshot, c.Marks)
		s.ParentID, from = c.ID, fmt.Sprintf("checkpoint %q", c.Name)
	}
	s.Epoch++
	s.Error = catalog.ProblemOf(api.Errorf(api.CodeHostNotReady, "session %q was lost with its host: `cairn session resume %[1]s` carries on from %s", s.Name, from))
	return Apply(s, Crash)
}

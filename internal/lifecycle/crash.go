package lifecycle

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// reconcile makes a session's record and its execution agree, as they may not
// after a crash, or a commit whose outcome was not learned. Pairing a snapshot
// with marks from after it would let the guest repeat what it has done.
func (m *Manager) reconcile(ctx context.Context, s *catalog.Session) error {
	e := m.running(s.ID)
	switch recorded := hasVM(s); {
	case m.ctx.Err() != nil:
		return errClosing
	case e == nil && recorded:
		machine, err := m.Machines.Find(s.ExecutionID)
		if err != nil {
			return err
		}
		return m.recordCrash(ctx, s, machine, vmm.ErrExited)
	case e == nil:
	case e.epoch != s.Epoch || !recorded:
		m.retire(s, "was replaced")
	case e.ctx.Err() != nil:
		m.withdraw(s.ID)
		e.disconnect(vmm.ErrExited)
		return m.recordCrash(ctx, s, e.machine, context.Cause(e.ctx))
	case s.State != api.SessionRunning:
		return m.advance(ctx, s, session.RunOn, nil)
	}
	return nil
}

func (m *Manager) recordCrash(ctx context.Context, s *catalog.Session, machine *vmm.Machine, why error) error {
	cause := api.Errorf(api.CodeGuestFailed, "%v", machine.Explain(ctx, fmt.Errorf("session %q crashed: %w", s.Name, why)))
	m.saveConsole(s.ID, machine)
	m.Log.Warn("session crashed", "session", s.ID, "cause", cause.Detail)
	if err := m.advance(ctx, s, session.Crash, func(s *catalog.Session) {
		s.Error, s.Unsalvaged = catalog.ProblemOf(cause), true
	}); err != nil {
		return err
	}
	// Whoever next needs the disk tries again, and hears why it fails.
	m.report("store a crashed session's disk", s.ID, m.salvage(ctx, s))
	return nil
}

// salvage makes a crashed execution's disk the session's snapshot. A guest
// that boots from it remembers no answers, so it starts with no marks.
func (m *Manager) salvage(ctx context.Context, s *catalog.Session) error {
	if !s.Unsalvaged {
		return nil
	}
	machine, err := m.Machines.Find(s.ExecutionID)
	if err != nil {
		return err
	}
	unpin, err := m.Catalog.Pin(ctx, m.HostID)
	if err != nil {
		return err
	}
	defer unpin()
	disk, err := machine.Salvage(ctx, s.Snapshot.Disk)
	if err != nil {
		return fmt.Errorf("store the disk that it crashed with: %w", err)
	}
	failpoint.Hit(ctx, PointSalvageStored)
	if err := m.update(ctx, s, func(s *catalog.Session) {
		s.Snapshot.Images = vmm.Images{Memory: store.Zero(s.Snapshot.Memory.Size), Disk: disk}
		s.RewindTo(s.Snapshot, nil)
		s.Epoch++
	}); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointSalvageRecorded)
	m.remove(s.ExecutionID, machine)
	return nil
}

// discard removes whatever is left of an execution that this process does not run.
func (m *Manager) discard(executionID string) {
	machine, err := m.Machines.Find(executionID)
	m.report("remove a VM's files", executionID, err)
	if err == nil {
		m.remove(executionID, machine)
	}
}

package lifecycle

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// reconcile makes a session's record and its execution agree, as they may not
// after a crash, or a commit whose outcome was not learned. Pairing a snapshot
// with marks from after it would let the guest repeat what it has done.
func (m *Manager) reconcile(ctx context.Context, s *catalog.Session) error {
	e := m.running(s.ID)
	switch recorded := s.State == api.SessionRunning || s.State == api.SessionSuspending; {
	case m.ctx.Err() != nil:
		return errClosing
	case e == nil && recorded:
		machine, err := m.Machines.Find(s.ExecutionID)
		if err != nil {
			return err
		}
		return m.recordCrash(ctx, s, machine)
	case e == nil:
	case e.epoch != s.Epoch:
		m.retire(s, "was replaced")
	case e.ctx.Err() != nil:
		m.withdraw(s.ID)
		e.disconnect(vmm.ErrExited)
		return m.recordCrash(ctx, s, e.machine)
	case s.State != api.SessionRunning:
		return m.update(ctx, s, func(s *catalog.Session) { s.State = api.SessionRunning })
	}
	return nil
}

func (m *Manager) recordCrash(ctx context.Context, s *catalog.Session, machine *vmm.Machine) error {
	cause := api.Errorf(api.CodeGuestFailed, "%v", machine.Explain(ctx, fmt.Errorf("session %q crashed: %w", s.Name, vmm.ErrExited)))
	m.saveConsole(s.ID, machine)
	m.Log.Warn("session crashed", "session", s.ID, "cause", cause.Detail)
	if err := m.update(ctx, s, func(s *catalog.Session) {
		s.State, s.Error, s.Unsalvaged = api.SessionCrashed, cause, true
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
	disk, err := machine.Salvage(ctx, s.Snapshot.Disk)
	if err != nil {
		return fmt.Errorf("store the disk that it crashed with: %w", err)
	}
	if err := m.update(ctx, s, func(s *catalog.Session) {
		s.Snapshot.Images = vmm.Images{Memory: store.Zero(s.Snapshot.Memory.Size), Disk: disk}
		s.Epoch, s.Rewind, s.Unsalvaged = s.Epoch+1, &catalog.Rewind{}, false
	}); err != nil {
		return err
	}
	return machine.Remove(ctx)
}

// discard removes whatever is left of an execution that this process does not run.
func (m *Manager) discard(executionID string) {
	machine, err := m.Machines.Find(executionID)
	if err == nil {
		err = machine.Remove(m.ctx)
	}
	m.report("remove a VM's files", executionID, err)
}

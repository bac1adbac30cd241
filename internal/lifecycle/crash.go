package lifecycle

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// noteCrash records that e's VMM has exited, if it is still the session's.
// The caller holds the lock.
func (m *Manager) noteCrash(ctx context.Context, s *catalog.Session, e *execution) error {
	if m.ctx.Err() != nil {
		return errClosing
	}
	if m.running(s.ID) != e {
		return nil
	}
	m.withdraw(s.ID)
	e.disconnect(vmm.ErrExited)
	return m.recordCrash(ctx, s, e.machine)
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

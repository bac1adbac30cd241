package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

var errStoppedByForce = api.Errorf(api.CodeGuestFailed, "its VM was stopped by force")

// insist calls save, which stores a session for the last time. If its VM is what
// prevents that, the VM is stopped by force, and save is called on a session that
// has crashed. Any other failure leaves the session as it was.
func (m *Manager) insist(ctx context.Context, s *catalog.Session, save func() error) error {
	err := save()
	// Memory is not given up for one mishap.
	if execution.IsFault(err) && !execution.IsHang(err) {
		err = save()
	}
	v := m.vmOf(s.ID)
	if err == nil || ctx.Err() != nil || v == nil && !errors.Is(err, pager.ErrNotRunning) {
		return err
	}
	m.Executions.AwaitPager(ctx)
	if v != nil {
		if !v.Prevents(ctx, err) {
			return err
		}
		if err := m.forceStop(ctx, s, v, fmt.Errorf("it could not be captured (%w)", err)); err != nil {
			return err
		}
	}
	return save()
}

// forceStop makes a session crash, and keeps its disk.
func (m *Manager) forceStop(ctx context.Context, s *catalog.Session, v *vm, why error) error {
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	if v.Context().Err() == nil {
		// A guest that cannot be frozen may still be able to write out its files.
		err := v.Sync(ctx)
		// The disk is stored first with the VM alive, which may only be waiting for the store.
		if err == nil {
			err = m.pinnedFor(ctx, s, func() error { return v.StoreDisk(ctx) })
		}
		// With no pager the VM is dead already, and its disk waits for the next.
		if err != nil && !execution.DiskIsLost(err) && !errors.Is(err, pager.ErrNotRunning) {
			return fmt.Errorf("%w, and its disk could not be stored: %w", why, err)
		}
		v.Interrupt(fmt.Errorf("%w, as %s", errStoppedByForce, why.Error()))
	}
	return m.reconcile(ctx, s)
}

// putToRest leaves a session with no VM, and with all that can be saved of it in the store.
func (m *Manager) putToRest(ctx context.Context, s *catalog.Session) error {
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	return m.insist(ctx, s, func() error {
		if m.vmOf(s.ID) == nil {
			return m.salvage(ctx, s)
		}
		return m.suspend(ctx, s, Suspend, s.DesiredState)
	})
}

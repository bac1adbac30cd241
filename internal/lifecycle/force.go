package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var errGuestHung = api.Errorf(api.CodeGuestFailed, "the guest is not answering: `cairn session show` says why, and what to do")

// vmFault is a capture's failure that lies with the guest or its VMM, and not
// with the store, etcd or the host's disk.
type vmFault struct{ error }

func (f vmFault) Unwrap() error { return f.error }

func isVMFault(err error) bool {
	_, is := errors.AsType[vmFault](err)
	return is && !hostIsFull(err)
}

// hostIsFull goes by the words, which are all that the pager and the VMMs pass
// on. It ignores an agent's.
func hostIsFull(err error) bool {
	_, fromAgent := errors.AsType[*api.Problem](err)
	return err != nil && !fromAgent && strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error())
}

// diskIsLost is true if a crashed session's disk is not worth waiting for: the pager
// refuses it, what it builds on is damaged, or no pager could be started.
func diskIsLost(err error) bool {
	return errors.Is(err, vmm.ErrDiskUnreadable) && !hostIsFull(err) || errors.Is(err, pager.ErrNotRunning) || store.IsDamage(err)
}

// insist calls save, which stores a session for the last time. If its VM is what
// prevents that, or is waiting for space on the host's disk, the VM is stopped by
// force, and save is called on a session that has crashed. Any other failure leaves
// the session as it was.
func (m *Manager) insist(ctx context.Context, s *catalog.Session, save func() error) error {
	err := save()
	// Memory is not given up for one mishap.
	if isVMFault(err) && !errors.Is(err, errGuestHung) && !errors.Is(err, vmm.ErrHung) {
		err = save()
	}
	e, pagerGone := m.running(s.ID), errors.Is(err, pager.ErrNotRunning)
	if err == nil || ctx.Err() != nil || e == nil && !pagerGone {
		return err
	}
	m.awaitPager(ctx)
	if e != nil {
		if pagerGone {
			e.end(errPagerDied)
		}
		m.checkPager(e)
		if e.ctx.Err() == nil && !isVMFault(err) && !hostIsFull(e.machine.Ready(ctx)) {
			return err
		}
		if err := m.forceStop(ctx, s, e, fmt.Errorf("it could not be captured (%w)", err)); err != nil {
			return err
		}
	}
	return save()
}

// forceStop makes a session crash, and keeps its disk.
func (m *Manager) forceStop(ctx context.Context, s *catalog.Session, e *execution, why error) error {
	if e.ctx.Err() == nil {
		// A guest that cannot be frozen may still be able to write out its files.
		syncing, cancel := context.WithTimeout(ctx, vmm.HangTimeout/6)
		_ = e.agent.Sync(syncing)
		cancel()
		// The disk is stored first with the VM alive, which may only be waiting for the store.
		err := e.machine.Ready(ctx)
		if err == nil || hostIsFull(err) {
			err = m.pinned(ctx, func() error {
				_, err := e.machine.StoreDisk(ctx, s.Snapshot.Disk)
				return err
			})
		}
		if err != nil && !diskIsLost(err) {
			return fmt.Errorf("%w, and its disk could not be stored: %w", why, err)
		}
		e.end(api.Errorf(api.CodeGuestFailed, "its VM was stopped by force, as %v", why))
	}
	return m.reconcile(ctx, s)
}

// putToRest leaves a session with no VM, and with all that can be saved of it in the store.
func (m *Manager) putToRest(ctx context.Context, s *catalog.Session) error {
	return m.insist(ctx, s, func() error {
		if m.running(s.ID) == nil {
			return m.salvage(ctx, s)
		}
		return m.suspend(ctx, s, session.Suspend, s.DesiredState)
	})
}

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var errNotIdle = errors.New("it made a request")

// suspend stores a session's memory and disk, and ends its VM. outcome is the event
// to record: Suspend, or Pause for a session that is idle. The caller holds the lock.
//
// The danger is a VM that runs on after its snapshot has been recorded: the next
// start would go back to that snapshot, and do again what the VM did meanwhile. So
// the VM stays paused from step 2 until it is known whether step 3 was committed.
//
// Each write here fails unless the record still has this host and s's epoch. One that
// times out also queues a repair, which lets a session that is suspending run on, and
// stops a VM that no record needs. If hostd dies, the next one does the same.
func (m *Manager) suspend(ctx context.Context, s *catalog.Session, outcome Event, desired api.DesiredState) error {
	v := m.vmOf(s.ID)
	if v == nil {
		return m.suspendResting(ctx, s, desired)
	}
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	quietSince := time.Now().Add(-s.IdleTimeout.Value())
	// 1. Record the intention: running becomes suspending.
	if err := m.advance(ctx, s, BeginSuspend, nil); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointSuspendBegun)
	// 2. Pause the VM, and store its snapshot, with the marks that say which of the ledger's actions its
	// guest knows of. After any error but errLeftPaused, captureLast has resumed the VM.
	err := m.captureLast(ctx, s, func(c snapshot.Captured) error {
		// Only users wake an idle session, so a guest that has just made a request would never get its answer.
		if outcome == Pause && v.LastRequest().After(quietSince) && !deadlinePassed(s, time.Now()) {
			return errNotIdle
		}
		// 3. With the VM still paused, make that snapshot the session's: suspending becomes
		// suspended or idle. The new epoch makes the ledger refuse the VM, should it ever run again.
		err := m.advance(ctx, s, outcome, func(s *catalog.Session) {
			s.Snapshot, s.Marks, s.DesiredState, s.Epoch = c.Snapshot, c.Marks, desired, s.Epoch+1
		})
		if api.HasCode(err, api.CodeUnavailable) {
			return m.decideTimedOut(ctx, s, err)
		}
		return err
	})
	if errors.Is(err, errLeftPaused) {
		return fmt.Errorf("suspend session %q: %w", s.Name, err)
	}
	if err != nil {
		err = fmt.Errorf("session %q could not be suspended, and runs on: %w", s.Name, err)
		return errors.Join(err, m.runOn(ctx, s))
	}
	failpoint.Hit(ctx, PointSuspendRecorded)
	// 4. End the VM.
	m.stopVM(s, "was suspended")
	return nil
}

// decideTimedOut settles a step 3 that timed out, for however long etcd cannot say. It
// returns nil if that was committed, and failure if it was not, and now never will be.
// With errLeftPaused, a repair or the next hostd decides.
func (m *Manager) decideTimedOut(ctx context.Context, s *catalog.Session, failure error) error {
	for {
		// A read would not do, as the commit could still arrive. This write comes before it or fails.
		err := m.runOn(ctx, s)
		if err == nil {
			return failure
		}
		if isAway(err) {
			// The epoch has changed: by the suspend, or because this host was declared dead.
			latest, readErr := m.Catalog.Sessions.Get(ctx, s.Project, s.ID)
			if readErr == nil && latest.HostID == m.HostID && (latest.State == suspended || latest.State == idle) {
				*s = *latest
				return nil
			}
			err = cmp.Or(readErr, err)
		}
		if isAway(err) || !api.HasCode(err, api.CodeUnavailable) {
			return fmt.Errorf("%w: %w", errLeftPaused, err)
		}
		select {
		case <-time.After(firstRetry):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", errLeftPaused, context.Cause(ctx))
		}
	}
}

// runOn takes back the intention to suspend, if that still stands.
func (m *Manager) runOn(ctx context.Context, s *catalog.Session) error {
	return m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) Event {
		if s.State == suspending {
			return RunOn
		}
		return ""
	})
}

// suspendResting is for a session that has no VM. One that has crashed stays so.
func (m *Manager) suspendResting(ctx context.Context, s *catalog.Session, desired api.DesiredState) error {
	return m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) Event {
		s.DesiredState = desired
		s.CallOffRecovery()
		if s.State == crashed {
			return ""
		}
		return resting(s)
	})
}

// pauseIdle suspends a session that nothing is using, and leaves it for the next command to wake.
func (m *Manager) pauseIdle(ctx context.Context, s *catalog.Session) error {
	activity := m.vmOf(s.ID).Activity()
	if !activity.BeginPause() {
		return nil
	}
	err := m.suspend(ctx, s, Pause, api.DesiredActive)
	if execution.IsFault(err) {
		// Each try writes to etcd and to the log, and a guest can fail them all.
		activity.EndPause(vmm.HangTimeout)
	} else {
		activity.EndPause(0)
	}
	if errors.Is(err, errNotIdle) {
		return nil
	}
	return err
}

package session

import (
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

var errStirred = errors.New("it made a request")

// suspend stores a session's memory and disk, and ends its VM. outcome is Suspend,
// or Pause for a session that is idle. If it fails, the session runs on. The
// caller holds the lock.
//
// If hostd dies before step 3, the next one adopts the VM, and a repair lets it
// run on. After step 3, the next one finds a VM that no record needs, and removes it.
func (m *Manager) suspend(ctx context.Context, s *catalog.Session, outcome Event, desired api.DesiredState) error {
	v := m.vmOf(s.ID)
	if v == nil {
		return m.suspendResting(ctx, s, desired)
	}
	quietSince := time.Now().Add(-s.IdleTimeout.Value())
	// 1. Record the intention: running becomes suspending.
	if err := m.advance(ctx, s, BeginSuspend, nil); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointSuspendBegun)
	// 2. Pause the VM, and store its snapshot.
	err := m.captureLast(ctx, s, func(c snapshot.Captured) error {
		// Nothing would wake a guest that had just begun a request of its own.
		if outcome == Pause && v.LastRequest().After(quietSince) {
			return errStirred
		}
		// 3. With the VM still paused, make that snapshot the session's: suspending becomes
		// suspended or idle. The new epoch makes the ledger refuse the VM, should it ever run again.
		err := m.advance(ctx, s, outcome, func(s *catalog.Session) {
			s.Snapshot, s.Marks, s.DesiredState, s.Epoch = c.Snapshot, c.Marks, desired, s.Epoch+1
		})
		if api.HasCode(err, api.CodeUnavailable) {
			return m.readBack(ctx, s, err)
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

// readBack finds out whether a suspend was committed although its write failed,
// and returns that failure if it was not. The VM stays paused for as long as etcd
// cannot say: if it ran on beyond its recorded snapshot, it could do again what it
// did meanwhile.
func (m *Manager) readBack(ctx context.Context, s *catalog.Session, failure error) error {
	for {
		// This is a write, so that the earlier one cannot land after it.
		err := m.runOn(ctx, s)
		switch {
		case err == nil:
			return failure
		case isAway(err):
			// The epoch or the host has changed: by the suspend, or because this host was declared dead.
			latest, readErr := m.Catalog.Sessions.Get(ctx, s.Project, s.ID)
			if readErr == nil && latest.HostID == m.HostID && (latest.State == suspended || latest.State == idle) {
				*s = *latest
				return nil
			}
			return fmt.Errorf("%w: %w", errLeftPaused, err)
		case !api.HasCode(err, api.CodeUnavailable):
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
	if errors.Is(err, errStirred) {
		return nil
	}
	return err
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// suspend stores a session's memory and disk, and ends its VM. outcome is
// session.Suspend, or session.Pause for a session that is idle. If it fails, the
// session runs on. The caller holds the lock.
func (m *Manager) suspend(ctx context.Context, s *catalog.Session, outcome session.Event, desired api.DesiredState) error {
	if m.running(s.ID) == nil {
		return m.suspendResting(ctx, s, desired)
	}
	quietSince := time.Now().Add(-s.IdleTimeout.Value())
	// 1. Record the intention.
	if err := m.advance(ctx, s, session.BeginSuspend, nil); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointSuspendBegun)
	// 2. Pause the VM, and store its snapshot.
	err := m.captureLast(ctx, s, func(c captured) error {
		// Nothing would wake a guest that had just begun a request of its own.
		if outcome == session.Pause && m.running(s.ID).port.LastActive().After(quietSince) {
			return errStirred
		}
		// 3. With the VM still paused, make that snapshot the session's.
		err := m.advance(ctx, s, outcome, func(s *catalog.Session) {
			s.Snapshot, s.Marks, s.DesiredState = c.snapshot, c.marks, desired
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
	m.retire(s, "was suspended")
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
		case err == nil && hasVM(s):
			return failure
		case err == nil:
			return nil
		case isAway(err) || !api.HasCode(err, api.CodeUnavailable):
			return fmt.Errorf("%w: %w", errLeftPaused, err)
		}
		select {
		case <-time.After(firstRetry):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", errLeftPaused, context.Cause(ctx))
		}
	}
}

// runOn takes back the intention to suspend, unless the suspend has been recorded.
func (m *Manager) runOn(ctx context.Context, s *catalog.Session) error {
	return m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) session.Event {
		if s.State == api.SessionSuspending {
			return session.RunOn
		}
		return ""
	})
}

// suspendResting is for a session that has no VM. One that has crashed stays so.
func (m *Manager) suspendResting(ctx context.Context, s *catalog.Session, desired api.DesiredState) error {
	return m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) session.Event {
		s.DesiredState = desired
		if s.State == api.SessionCrashed {
			return ""
		}
		return resting(s)
	})
}

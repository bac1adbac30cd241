package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// points is how a VM stands with its recovery points. Manager.mu guards it.
type points struct {
	every time.Duration
	// from is what the next one's interval counts from.
	from time.Time
	// safeAt is the time up to which the store has all of its work, and held is how far that had got.
	safeAt time.Time
	held   execution.Progress
}

func (p *points) due(now time.Time) bool { return p.every > 0 && !now.Before(p.from.Add(p.every)) }

// takePoint takes a recovery point, unless the workload has done nothing since the last.
// A failure is shown on the session, and waits for the next interval. The caller holds the lock.
func (m *Manager) takePoint(ctx context.Context, s *catalog.Session) error {
	v, began := m.vmOf(s.ID), time.Now()
	m.mu.Lock()
	held := v.points.held
	v.points.from = began
	m.mu.Unlock()

	var point *catalog.Checkpoint
	var failure error
	result := "unchanged"
	if before := v.Progress(ctx); before.Since(held) {
		ctx, end := m.trace(ctx, s, "recovery point")
		failure = end(m.capture(ctx, s, func(state snapshot.Captured) (err error) {
			point, err = m.Checkpoints.CreatePoint(ctx, s, state, began)
			return err
		}))
		result = "failed"
		if failure == nil {
			result, held = "taken", before.Through(v.Progress(ctx))
		}
	}
	metrics.RecoveryPoints.WithLabelValues(result).Inc()

	m.mu.Lock()
	// A capture that outlasts its interval must leave the guest, and the session's lock, some time.
	if rested := time.Now().Add(-v.points.every * 3 / 4); rested.After(began) {
		v.points.from = rested
	}
	if failure == nil {
		v.points.safeAt, v.points.held = began, held
	} else if execution.IsFault(failure) {
		v.points.from = time.Now().Add(vmm.HangTimeout) // a guest can make each try take that long
	}
	m.mu.Unlock()

	switch {
	case failure != nil && ctx.Err() == nil && v.Context().Err() == nil:
		return m.showFailedPoint(ctx, s, failure)
	case point != nil:
		return m.notePoint(ctx, s, point)
	}
	return nil
}

func (m *Manager) notePoint(ctx context.Context, s *catalog.Session, point *catalog.Checkpoint) error {
	err := m.update(ctx, s, func(s *catalog.Session) {
		if s.CheckpointEvery != "" {
			s.RecoveryPointAt = point.CreatedAt
		}
		s.Mend(api.TroubleRecoveryPointFailed)
	})
	if err != nil {
		return err
	}
	keep := api.RecoveryPointsKept
	if s.CheckpointEvery == "" {
		keep = 0 // it was turned off during the capture
	}
	return m.Checkpoints.KeepPoints(ctx, s.Project, s.ID, keep)
}

// showFailedPoint writes only the first failure of a run.
func (m *Manager) showFailedPoint(ctx context.Context, s *catalog.Session, failure error) error {
	if s.Troubled(api.TroubleRecoveryPointFailed) {
		return nil
	}
	m.Tasks.Report("take a recovery point", s.ID, failure)
	return m.update(ctx, s, func(s *catalog.Session) {
		if s.CheckpointEvery != "" {
			s.RecoveryTrouble = &catalog.Trouble{
				Code: api.TroubleRecoveryPointFailed, Since: time.Now().UTC(),
				Detail: fmt.Sprintf("its recovery points are failing, so a recovery would lose more than one interval: hostd goes on trying (%.500s)", failure.Error()),
			}
		}
	})
}

// removePoints is for a session that has ended, or that wants none. The sweep finishes what it leaves.
func (m *Manager) removePoints(ctx context.Context, s *catalog.Session) {
	m.Tasks.Report("purge a session's recovery points", s.ID, m.Checkpoints.KeepPoints(ctx, s.Project, s.ID, 0))
}

// Unprotected returns the age of the oldest work that no recovery point has, among the sessions here that take them.
func (m *Manager) Unprotected() (oldest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range m.vms {
		if v.points.every > 0 {
			oldest = max(oldest, time.Since(v.points.safeAt))
		}
	}
	return oldest
}

// newPoints is for an execution that has just started, or been adopted.
func newPoints(s *catalog.Session) points {
	p := points{from: time.Now(), safeAt: cmp.Or(s.ServedAt, time.Now())}
	if s.RecoveryPointAt.After(p.safeAt) {
		p.safeAt = s.RecoveryPointAt
	}
	return p
}

// timePoints applies checkpoint_every. The caller holds Manager.mu.
func (m *Manager) timePoints(s *catalog.Session, v *vm) {
	v.points.every = s.CheckpointEvery.Value()
	if v.points.every == 0 {
		v.points.held = execution.Progress{} // its points have been purged
	} else if wait := time.Until(v.points.from.Add(v.points.every)); wait > 0 {
		m.repairs.add(s.Project, s.ID, wait)
	}
}

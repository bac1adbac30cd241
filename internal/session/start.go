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
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
)

// placements bounds the tries at one start.
const placements = 4

// start gives a session that is not running a new execution, from its snapshot,
// on this host or another. The caller holds the lock. On failure the record says why.
func (m *Manager) start(ctx context.Context, s *catalog.Session) error {
	ctx, done := m.starts.begin(ctx, s.ID)
	defer done()
	ended := make(chan struct{})
	m.startEnds.Store(s.ID, ended)
	defer close(ended)
	defer m.startEnds.Delete(s.ID)
	ctx, endSpan := m.traceStart(ctx, s)
	return endSpan(m.recordStart(ctx, s, m.placeAndRestore(ctx, s)))
}

// recordStart notes why a start failed, if it did.
func (m *Manager) recordStart(ctx context.Context, s *catalog.Session, err error) error {
	if err == nil || m.Tasks.Closed() || s.HostID != m.HostID || !s.Alive() {
		return err // the next hostd finds it starting, or else its new host has recorded why
	}
	interrupted := errors.Is(context.Cause(ctx), errInterrupted)
	if interrupted {
		err = errInterrupted
	}
	err = fmt.Errorf("session %q could not start: %w", s.Name, err)
	recovering := s.Recovering()
	return errors.Join(err, m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) Event {
		s.Error = catalog.ProblemOf(err)
		// The write that ends a recovery may have landed, though it failed.
		if recovering && s.LastRecovery != nil && s.Automatic() {
			noteFailedStart(s, err)
			return Crash
		}
		if s.Started || interrupted {
			noteFailedResume(s, err)
			return resting(s)
		}
		s.DeletedAt = time.Now().UTC()
		return Fail
	}))
}

// placeAndRestore returns once a session runs, on whichever host.
func (m *Manager) placeAndRestore(ctx context.Context, s *catalog.Session) (err error) {
	if err := m.salvage(ctx, s); err != nil {
		return err
	}
	if s.Recovering() {
		if err := m.prepareRecovery(ctx, s); err != nil {
			return err
		}
	}
	if s.AwaitsStore() {
		if err := m.admitHere(ctx, s); err != nil {
			return err
		}
		return m.restoreIn(ctx, s, m.Executions.Reserve(), time.Now(), metrics.Begin("restore"))
	}
	for range placements {
		// 1. Find a host that can run the snapshot. One that is starting was sent here.
		var hostID string
		hostID, err = m.Placer.Place(ctx, placement.Inquiry{What: "its snapshot", Snapshot: s.Snapshot, Automatic: s.Automatic()}, func(own placement.Offer) bool {
			return s.State == starting || own.Cached > 0
		})
		if err != nil {
			return err
		}
		if hostID != m.HostID {
			err = m.startOn(ctx, s, hostID)
			if err == nil || s.HostID != m.HostID {
				return err
			}
			continue
		}
		err = m.restore(ctx, s)
		if m.Cluster.Alone() || !mayPass(err) {
			return err
		}
	}
	return err
}

// mayPass is true of a race for room that was lost, and of an election in etcd.
func mayPass(err error) bool {
	return api.HasCode(err, api.CodeNoCapacity) || api.HasCode(err, api.CodeUnavailable)
}

// restore starts a session on this host, in a VM from a pool if one is waiting.
func (m *Manager) restore(ctx context.Context, s *catalog.Session) error {
	began, stages := time.Now(), metrics.Begin("restore")
	if !s.Snapshot.Live() {
		stages = metrics.Begin("boot")
	}
	if warm := m.Pools.Take(ctx, cmp.Or(s.ParentID, s.TemplateID), s.Snapshot); warm != nil {
		stages.Done("pool")
		err := m.restoreIn(ctx, s, warm, began, stages)
		if !errors.Is(err, execution.ErrSpoiled) || ctx.Err() != nil {
			return err
		}
		// Its gateway never opened, so nothing of it has been seen.
		m.Tasks.Report("start a session from a pool", s.ID, err)
		stages = metrics.Begin("restore")
	}
	return m.restoreIn(ctx, s, m.Executions.Reserve(), began, stages)
}

func (m *Manager) restoreIn(ctx context.Context, s *catalog.Session, slot execution.Slot, began time.Time, stages *metrics.Stages) error {
	defer stages.Trace(ctx)
	tenure := m.Cluster.Tenure()
	// 2. Commit the new epoch. From here the ledger refuses any older execution.
	if err := m.beginEpoch(ctx, s, slot.ID()); err != nil {
		slot.Release()
		return err
	}
	stages.Done("epoch")
	clearance := newClearance(s, tenure)
	// 3 and 4. Load the VM. Its guest agent renews the clock, randomness and identity.
	e, err := slot.Launch(ctx, execution.Launch{
		Snapshot: s.Snapshot, Hold: holdOf(s), Attach: m.attach(ctx, s, clearance), Stages: stages,
		Identity: api.Identity{SessionID: s.ID, Name: s.Name, GuestMetadata: s.GuestMetadata},
	})
	if err != nil {
		return err
	}
	failpoint.Hit(ctx, PointRestoreGreeted)
	// 5. Let the workload renew itself, while the gateway queues its connections.
	if err := e.Wake(ctx, func() (map[string]string, error) { return m.commandEnv(ctx, s) }); err != nil {
		return execution.Discard(m.ctx, e, err)
	}
	stages.Done("on_restore")
	tenure = m.Cluster.Tenure()
	// 6. Open the gateway, once the marks can no longer be rewound a second time.
	if err := m.advance(ctx, s, Serve, func(s *catalog.Session) {
		s.DesiredState, s.Started, s.Rewind = api.DesiredActive, true, false
		s.RestoreMillis = time.Since(began).Milliseconds()
		noteServing(s)
	}); err != nil {
		return execution.Discard(m.ctx, e, err)
	}
	failpoint.Hit(ctx, PointRestoreRecorded)
	stages.Done("open")
	clearance.observe(s, tenure)
	m.serve(e, s, clearance)
	if r := s.LastRecovery; r != nil && r.RecoveredAt.Equal(s.ServedAt) {
		metrics.Recoveries.WithLabelValues(string(r.Cause)).Inc()
	}
	m.Tasks.Log.InfoContext(ctx, "session started", "project", s.Project, "session", s.ID, "execution", s.ExecutionID, "ms", s.RestoreMillis)
	m.learnLater(e, *s)
	return nil
}

func (m *Manager) beginEpoch(ctx context.Context, s *catalog.Session, executionID string) error {
	if err := m.advance(ctx, s, Start, func(s *catalog.Session) {
		s.Epoch, s.ExecutionID, s.Error = s.Epoch+1, executionID, nil
		s.Trace = executionTrace(ctx)
	}); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointRestoreEpoch)
	if !s.Rewind {
		return nil
	}
	return m.Ledger.Begin(ctx, s, s.Marks)
}

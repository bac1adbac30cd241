package session

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// repair takes next's steps until there are none. It is called whenever a
// session's record changes, its VM exits or becomes idle, its time is up, or a
// write times out. A needless call does no harm, and the queue repeats one that fails.
func (m *Manager) repair(project, id string) error {
	leave, err := m.Tasks.Enter()
	if err != nil {
		return nil //nolint:nilerr // the next hostd looks at every session
	}
	defer leave()
	err = m.takeSteps(m.ctx, project, id)
	if isAway(err) || api.HasCode(err, api.CodeNotFound) {
		return err // it moved or went meanwhile, which is no failure. The next try sees that
	}
	m.Tasks.Report("repair a session", id, err)
	return err
}

func (m *Manager) takeSteps(ctx context.Context, project, id string) error {
	s, err := m.look(ctx, project, id)
	if err != nil {
		return err
	}
	first := next(s, m.facts(id))
	switch first {
	case stepNone:
		return nil
	case stepExpire:
		return m.expire(project, id) // it takes the lock in its own way, since it may have to cut a stuck start short
	case stepDelete:
		return m.deleteAtDeadline(project, id)
	}
	endTurn, err := m.awaitTurn(ctx, first)
	if err != nil {
		return err
	}
	defer endTurn()
	unlock, err := m.locks.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, done := m.operations.begin(ctx, id)
	defer done()
	for ; ; first = stepNone {
		if s, err = m.look(ctx, project, id); err != nil {
			return err
		}
		step := next(s, m.facts(id))
		beginsUnlocked := step == stepExpire || step == stepDelete || m.turns[step] != nil && step != first
		if beginsUnlocked {
			m.repairs.add(project, id, 0)
		}
		if beginsUnlocked || step == stepNone {
			return nil
		}
		if err := m.takeStep(ctx, s, step); err != nil {
			return err
		}
	}
}

// awaitTurn comes before the session's lock, so that no request waits behind other sessions.
func (m *Manager) awaitTurn(ctx context.Context, step step) (end func(), _ error) {
	turns := m.turns[step]
	if turns == nil {
		return func() {}, nil
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { turns.Release(1) })
	// A guest that stalls must not leave its neighbours unprotected.
	limit := time.AfterFunc(vmm.HangTimeout/4, release)
	return func() {
		limit.Stop()
		release()
	}, nil
}

// reconcile makes a session's record and its execution agree. The caller holds the lock.
func (m *Manager) reconcile(ctx context.Context, s *catalog.Session) error {
	return m.takeStep(ctx, s, disagree(s, m.facts(s.ID)))
}

func (m *Manager) takeStep(ctx context.Context, s *catalog.Session, step step) error {
	// Every execution's context ends as hostd stops, which must not be taken for a crash.
	if m.Tasks.Closed() {
		return tasks.ErrClosing
	}
	switch step {
	case stepStopVM:
		// The ledger has refused it since the epoch changed, so this only frees the host.
		if s.HostID == m.HostID {
			m.stopVM(s, "was replaced")
		} else {
			m.stopVM(s, "was taken over by another host")
		}
	case stepRecordCrash:
		return m.recordCrash(ctx, s, vmm.ErrExited, api.LossCrash)
	case stepRemoveRemains:
		m.dropCrashed(s.ID)
	case stepRunOn:
		return m.advance(ctx, s, RunOn, nil)
	case stepStart:
		return m.start(ctx, s)
	case stepAcknowledge:
		return m.acknowledge(ctx, s)
	case stepRecover:
		return m.startUnasked(catalog.WithActor(ctx, catalog.ActorRecovery), s)
	case stepPoint:
		return m.takePoint(ctx, s)
	case stepPause:
		return m.pauseIdle(ctx, s)
	case stepRest:
		return m.restAtDeadline(ctx, s)
	}
	return nil
}

func (m *Manager) facts(id string) facts {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := facts{hostID: m.HostID, now: time.Now(), remains: m.crashed[id].executionID, closing: m.ShuttingDown}
	if v := m.vms[id]; v != nil {
		f.hasVM, f.epoch, f.exited, f.idle = true, v.epoch, v.Context().Err() != nil, v.Activity().Idle()
		f.restAfter, f.pointDue = v.restAfter, v.points.due(f.now)
		if v.fenced || !v.clearance.holds() {
			f.idle, f.pointDue = false, false // a fenced VM cannot be captured
		}
	}
	return f
}

// look reads a session's record, renews its clearance, and sets the timers that it calls for.
// For a session that has been deleted, it makes up a record that no host has.
func (m *Manager) look(ctx context.Context, project, id string) (*catalog.Session, error) {
	var tenure cluster.Tenure
	v := m.vmOf(id)
	if v != nil {
		tenure = m.Cluster.Tenure()
	}
	s, err := m.Catalog.Sessions.Get(ctx, project, id)
	if v != nil && err == nil {
		v.clearance.observe(s, tenure)
	}
	switch {
	case api.HasCode(err, api.CodeNotFound):
		s = new(catalog.Session)
		s.Project, s.ID, s.Name = project, id, id
		if m.vmOf(id) == nil {
			m.removeLogs(id)
		}
	case err != nil:
		return nil, err
	case s.HostID == m.HostID:
		// With its time up, this would call another repair at once, and that one another.
		if !hasExpired(s, time.Now()) {
			m.setTimers(s)
		}
	case m.hasLogs(id):
		// Only its present host will hear that it has been deleted.
		m.repairs.add(project, id, strayLogInterval)
	}
	return s, nil
}

// setTimers applies a session's time limits.
func (m *Manager) setTimers(s *catalog.Session) {
	m.awaitDeadline(s)
	m.awaitRecovery(s)
	if s.TTL != "" && s.Alive() && s.HostID == m.HostID {
		m.repairs.add(s.Project, s.ID, time.Until(s.CreatedAt.Add(s.TTL.Value())))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// Callers hold no lock on the session, so one with an older record may come last.
	if v := m.vms[s.ID]; v != nil && s.ModRevision >= v.timedAt {
		v.timedAt = s.ModRevision
		v.Activity().SetTimeout(s.IdleTimeout.Value())
		m.timePoints(s, v)
	}
}

// repairIfUnsure is for the error of a write, which may have been committed all the same.
func (m *Manager) repairIfUnsure(s *catalog.Session, err error) {
	if api.HasCode(err, api.CodeUnavailable) && !errors.Is(err, tasks.ErrClosing) {
		m.repairs.retry(s.Project, s.ID)
	}
}

// follow queues a repair for each change to a record that is or was this host's, until hostd stops.
func (m *Manager) follow() {
	changed := func(project, id string) { m.repairs.add(project, id, 0) }
	for ; !m.Tasks.Closed(); time.Sleep(250 * time.Millisecond) {
		m.Tasks.Report("follow this host's sessions", m.HostID, m.Catalog.WatchHost(m.ctx, m.HostID, changed, m.catchUp))
	}
}

// catchUp stands in for the changes that were missed.
func (m *Manager) catchUp() error {
	m.mu.Lock()
	for id, v := range m.vms {
		m.repairs.add(v.project, id, 0)
	}
	for id, c := range m.crashed {
		m.repairs.add(c.project, id, 0)
	}
	m.mu.Unlock()
	for s, err := range m.Own(m.ctx) {
		if err != nil {
			return err
		}
		m.setTimers(s)
		if next(s, m.facts(s.ID)) != stepNone {
			m.repairs.add(s.Project, s.ID, 0)
		}
	}
	return nil
}

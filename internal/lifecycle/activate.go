package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// activate gives a session that is not running a new execution, from its
// snapshot, on this host or another. The caller holds the lock. On failure the
// record says why.
func (m *Manager) activate(ctx context.Context, s *catalog.Session) error {
	ctx, done := m.starts.begin(ctx, s.ID)
	defer done()
	return m.recordStart(ctx, s, m.placeAndRestore(ctx, s))
}

// recordStart notes why a start failed, if it did.
func (m *Manager) recordStart(ctx context.Context, s *catalog.Session, err error) error {
	if err == nil || m.ctx.Err() != nil || s.HostID != m.HostID {
		return err // the next hostd finds it starting, or else its new host has recorded why
	}
	interrupted := errors.Is(context.Cause(ctx), errInterrupted)
	if interrupted {
		err = errInterrupted
	}
	err = fmt.Errorf("session %q could not start: %w", s.Name, err)
	return errors.Join(err, m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) session.Event {
		s.Error = catalog.ProblemOf(err)
		if s.Started || interrupted {
			return resting(s)
		}
		s.DeletedAt = time.Now().UTC()
		return session.Fail
	}))
}

// finishStart activates a session whose start an earlier hostd left undone.
func (m *Manager) finishStart(ctx context.Context, s *catalog.Session) error {
	if s.State != api.SessionStarting {
		return nil
	}
	return m.activate(ctx, s)
}

// restore follows step 1, in which placement checks that this host can run the snapshot.
func (m *Manager) restore(ctx context.Context, s *catalog.Session) error {
	began, stages := time.Now(), metrics.Begin("restore")
	if !s.Snapshot.Live() {
		stages = metrics.Begin("boot")
	}
	// 2. Commit the new epoch. From here the ledger refuses any older execution.
	b := m.takeBerth()
	if err := m.beginEpoch(ctx, s, b.id); err != nil {
		m.vacate(b)
		return err
	}
	stages.Done("epoch")
	// 3 and 4. Load the VM. Its agent renews the clock, randomness and identity.
	e, err := m.launch(ctx, launch{
		berth: b, snapshot: s.Snapshot, stages: stages,
		identity: api.Identity{SessionID: s.ID, ExecutionID: s.ExecutionID, Name: s.Name, GuestMetadata: s.GuestMetadata},
		attach:   func(e *execution) error { return m.attach(ctx, e, s) },
	})
	if err != nil {
		return err
	}
	failpoint.Hit(ctx, PointRestoreGreeted)
	// 5. Let the workload renew itself, while the gateway queues its connections.
	if err := m.wakeWorkload(ctx, e, s); err != nil {
		return m.abandon(e, err)
	}
	stages.Done("on_restore")
	// 6. Open the gateway, once the marks can no longer be rewound a second time.
	if err := m.advance(ctx, s, session.Serve, func(s *catalog.Session) {
		s.DesiredState, s.Started, s.Rewind = api.DesiredActive, true, false
		s.RestoreMillis = time.Since(began).Milliseconds()
	}); err != nil {
		return m.abandon(e, err)
	}
	failpoint.Hit(ctx, PointRestoreRecorded)
	stages.Done("open")
	e.stages = stages.List()
	m.serve(e, s)
	m.Log.Info("session started", "project", s.Project, "session", s.ID, "execution", s.ExecutionID, "ms", s.RestoreMillis)
	m.learnLater(e, *s)
	return nil
}

func (m *Manager) beginEpoch(ctx context.Context, s *catalog.Session, executionID string) error {
	if err := m.advance(ctx, s, session.Start, func(s *catalog.Session) {
		s.Epoch, s.ExecutionID, s.Error = s.Epoch+1, executionID, nil
	}); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointRestoreEpoch)
	if !s.Rewind {
		return nil
	}
	return m.Ledger.Begin(ctx, s, s.Marks)
}

// attach puts the gateway in the execution's namespace, still closed.
func (m *Manager) attach(ctx context.Context, e *execution, s *catalog.Session) error {
	tcp, dns, err := e.namespace.Listen()
	if err != nil {
		return err
	}
	e.port, err = m.Gateway.Attach(ctx, gateway.Attachment{Session: new(*s), TCP: tcp, DNS: dns, Destination: network.Destination, Resets: e.namespace})
	if err != nil {
		tcp.Close()
		dns.Close()
	}
	return err
}

func (m *Manager) wakeWorkload(ctx context.Context, e *execution, s *catalog.Session) error {
	hook := e.snapshot.Workload.OnRestore
	if e.snapshot.Live() && len(hook) == 0 {
		return nil
	}
	placeholders, err := m.Gateway.CommandEnv(ctx, s)
	if err != nil {
		return err
	}
	if !e.snapshot.Live() {
		return e.startWorkload(ctx, placeholders)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, onRestoreTimeout,
		api.Errorf(api.CodeGuestFailed, "still running after %s (it cannot use the network, which opens when it ends)", onRestoreTimeout))
	defer cancel()
	return e.run(ctx, "on_restore", e.command(hook, placeholders))
}

// serve opens the gateway, takes commands, and watches for idleness, trouble and a crash.
func (m *Manager) serve(e *execution, s *catalog.Session) {
	project, id, templateID := s.Project, s.ID, s.TemplateID
	e.project, e.epoch = project, s.Epoch
	e.troubles.shown = s.Troubles
	e.troubles.found = slices.DeleteFunc(slices.Clone(s.Troubles), func(t catalog.Trouble) bool { return t.Code == api.TroublePagerHung })
	e.template = sync.OnceValue(func() string {
		if t, err := m.Catalog.FindTemplate(e.ctx, project, templateID); err == nil {
			return t.Name
		}
		return templateID // it may have been deleted
	})
	e.port.Open()
	m.mu.Lock()
	m.executions[s.ID] = e
	m.mu.Unlock()
	m.configure(s)
	m.background(func() { m.watch(e, id) })
	m.background(func() {
		m.checkPager(e) // it may have been replaced since the launch
		m.watchIdle(e, project, id)
		if errors.Is(context.Cause(e.ctx), vmm.ErrExited) {
			m.repairs.add(project, id, 0)
		}
	})
}

// running returns a session's execution, or nil.
func (m *Manager) running(sessionID string) *execution {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.executions[sessionID]
}

// allRunning returns the executions, by session ID.
func (m *Manager) allRunning() map[string]*execution {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.executions)
}

// withdraw stops offering a session's execution to commands, and returns it.
func (m *Manager) withdraw(sessionID string) *execution {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.executions[sessionID]
	delete(m.executions, sessionID)
	return e
}

// retire stops a session's execution, if it has one. why completes the
// sentence "session X …" for the callers that it interrupts.
func (m *Manager) retire(s *catalog.Session, why string) {
	if e := m.withdraw(s.ID); e != nil {
		m.saveConsole(s.ID, e.machine)
		m.stop(e, api.Errorf(api.CodeWrongState, "session %q %s", s.Name, why))
		m.Log.Info("session "+why, "project", s.Project, "session", s.ID, "execution", e.id)
	}
}

package lifecycle

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// busyShare is how much of one processor counts as work. A server that only
// polls and ticks stays below it, even under emulation.
const busyShare = 0.05

var errStirred = errors.New("it made a request")

// activity knows when an execution was last in use.
type activity struct {
	mu     sync.Mutex
	users  int
	last   time.Time
	dozing bool
}

// begin keeps the execution awake until end. It fails if an idle pause has begun.
func (a *activity) begin() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.dozing {
		a.users++
	}
	return !a.dozing
}

func (a *activity) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users, a.last = a.users-1, time.Now()
}

// note records work at a time, and ends any pause that did not go through.
func (a *activity) note(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dozing = false
	if at.After(a.last) {
		a.last = at
	}
}

// idleFor reports whether nothing has happened for that long. If so and doze
// is set, it turns later users away.
func (a *activity) idleFor(timeout time.Duration, doze bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	idle := a.users == 0 && time.Since(a.last) >= timeout
	a.dozing = idle && doze
	return idle
}

// watchIdle pauses a session once it has been idle for its time-out, and
// returns when the execution ends.
func (m *Manager) watchIdle(e *execution, project, id string) {
	e.activity.note(time.Now())
	var cpu time.Duration
	for sampled := time.Now(); ; {
		var tick <-chan time.Time
		timeout := time.Duration(e.idleTimeout.Load())
		if timeout > 0 {
			tick = time.After(min(max(timeout/4, 250*time.Millisecond), 10*time.Second))
		}
		select {
		case <-e.ctx.Done():
			return
		case <-e.reconfigured:
			continue
		case <-tick:
		}
		asking, cancel := context.WithTimeout(e.ctx, agentTimeout)
		now, err := e.agent.Activity(asking)
		cancel()
		// A guest that cannot say is not taken for idle.
		if err != nil || now.Commands > 0 || float64(now.CPU-cpu) > busyShare*float64(time.Since(sampled)) {
			e.activity.note(time.Now())
		}
		cpu, sampled = now.CPU, time.Now()
		e.activity.note(e.port.LastActive())
		if e.activity.idleFor(timeout, false) {
			m.report("pause an idle session", id, m.locked(e.ctx, project, id, func(ctx context.Context, s *catalog.Session) error {
				return m.pauseIdle(ctx, s, e)
			}))
		}
	}
}

func (m *Manager) pauseIdle(ctx context.Context, s *catalog.Session, e *execution) error {
	// Whatever happens next, the session has a whole time-out before another try.
	defer func() { e.activity.note(time.Now()) }()
	if m.running(s.ID) != e || s.IdleTimeout == "" || !e.activity.idleFor(s.IdleTimeout.Value(), true) {
		return nil
	}
	err := m.suspend(ctx, s, session.Pause, api.DesiredActive)
	if isVMFault(err) {
		// Each try writes to etcd and to the log, and a guest can fail them all.
		e.activity.note(time.Now().Add(vmm.HangTimeout))
	}
	if errors.Is(err, errStirred) {
		return nil
	}
	return err
}

// configure applies a session's time limits.
func (m *Manager) configure(s *catalog.Session) {
	m.scheduleExpiry(s)
	if e := m.running(s.ID); e != nil {
		e.idleTimeout.Store(int64(s.IdleTimeout.Value()))
		select {
		case e.reconfigured <- struct{}{}:
		default:
		}
	}
}

package lifecycle

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// reach returns a session's execution, which stays awake until the caller ends
// its activity. It waits out a passing state, and wakes a session that should
// be active and is not.
func (m *Manager) reach(ctx context.Context, project, ref string) (*execution, *catalog.Session, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return nil, nil, err
	}
	if e := m.running(s.ID); e != nil && s.State == api.SessionRunning && e.epoch == s.Epoch && e.ctx.Err() == nil && e.activity.begin() {
		return e, s, nil
	}
	var e *execution
	err = m.locked(ctx, project, s.ID, func(ctx context.Context, latest *catalog.Session) error {
		s = latest
		if err := m.wake(ctx, s); err != nil {
			return err
		}
		e = m.running(s.ID)
		if e == nil {
			return catalog.Moved(s)
		}
		e.activity.begin() // an idle pause needs the lock, so none is under way
		return nil
	})
	return e, s, err
}

func (m *Manager) wake(ctx context.Context, s *catalog.Session) error {
	switch {
	case m.running(s.ID) != nil:
		return nil
	case !s.Alive():
		return usable(s)
	case s.State == api.SessionCrashed && s.Snapshot.Live() && !s.Unsalvaged:
		return api.Errorf(api.CodeWrongState, "session %q was lost with its host: `cairn session resume %[1]s` carries on from its last checkpoint", s.Name)
	case s.State == api.SessionCrashed:
		return api.Errorf(api.CodeWrongState, "session %q has crashed: `cairn session resume %[1]s` boots it from its disk, and `cairn restore` rolls it back", s.Name)
	case s.DesiredState == api.DesiredSuspended:
		return api.Errorf(api.CodeWrongState, "session %q is suspended: run `cairn session resume %[1]s` first", s.Name)
	}
	return m.activate(ctx, s)
}

// StartCommand starts a command in a session, once for each key.
func (m *Manager) StartCommand(ctx context.Context, project, ref, key string, create api.CommandCreate) (api.Command, error) {
	id := api.NewID("cmd")
	if key != "" {
		id = api.DeriveID("cmd", key)
	}
	for {
		e, s, err := m.reach(ctx, project, ref)
		if err != nil {
			return api.Command{}, err
		}
		command, sent, err := m.startIn(ctx, e, s, id, create)
		e.activity.end()
		// The execution may have been captured for the last time meanwhile.
		if sent || ctx.Err() != nil || e.ctx.Err() == nil {
			return command, err
		}
	}
}

func (m *Manager) startIn(ctx context.Context, e *execution, s *catalog.Session, id string, create api.CommandCreate) (_ api.Command, sent bool, _ error) {
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	placeholders, err := m.Gateway.CommandEnv(ctx, s)
	if err != nil {
		return api.Command{}, false, err
	}
	create.Env = e.command(create.Command, placeholders, create.Env).Env
	create = e.asWorkload(create)
	if err := e.thawed.Acquire(ctx, 1); err != nil {
		return api.Command{}, false, context.Cause(ctx)
	}
	defer e.thawed.Release(1)
	ctx, cancel = context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	command, err := e.agent.Start(ctx, id, create)
	return command, true, err
}

// WithAgent calls a session's agent. The call ends if the execution does.
func (m *Manager) WithAgent(ctx context.Context, project, ref string, call func(context.Context, *guest.Client) error) error {
	return m.withExecution(ctx, project, ref, func(ctx context.Context, e *execution) error { return call(ctx, e.agent) })
}

func (m *Manager) withExecution(ctx context.Context, project, ref string, call func(context.Context, *execution) error) error {
	e, _, err := m.reach(ctx, project, ref)
	if err != nil {
		return err
	}
	defer e.activity.end()
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	return call(ctx, e)
}

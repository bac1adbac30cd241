package session

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// Use calls do with a session's guest, which stays awake meanwhile. It waits out a
// passing state, and wakes a session that should be active and is not.
func (m *Manager) Use(ctx context.Context, project, ref string, do func(execution.Guest) error) error {
	v, _, err := m.reach(ctx, project, ref)
	if err != nil {
		return err
	}
	defer v.Activity().End()
	return do(v)
}

// WithAgent is Use for a call on the guest agent.
func (m *Manager) WithAgent(ctx context.Context, project, ref string, call func(context.Context, *guest.Client) error) error {
	return m.Use(ctx, project, ref, func(g execution.Guest) error { return g.WithAgent(ctx, call) })
}

// StartCommand starts a command in a session, once for each key.
func (m *Manager) StartCommand(ctx context.Context, project, ref, key string, create api.CommandCreate) (api.Command, error) {
	id := api.NewID("cmd")
	if key != "" {
		id = api.DeriveID("cmd", key)
	}
	for {
		v, s, err := m.reach(ctx, project, ref)
		if err != nil {
			return api.Command{}, err
		}
		command, sent := api.Command{}, false
		env, err := m.commandEnv(ctx, s)
		if err == nil {
			command, sent, err = v.StartCommand(ctx, id, create, env)
		}
		v.Activity().End()
		// The execution may have been captured for the last time meanwhile.
		if sent || ctx.Err() != nil || v.Context().Err() == nil {
			return command, err
		}
	}
}

// reach returns a session's execution, whose activity the caller must end.
func (m *Manager) reach(ctx context.Context, project, ref string) (*vm, *catalog.Session, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return nil, nil, err
	}
	v := m.vmOf(s.ID)
	if v != nil && s.State == running && v.epoch == s.Epoch && v.Context().Err() == nil && v.Activity().Begin() {
		return v, s, nil
	}
	if v := m.awaitStart(ctx, s); v != nil {
		return v, s, nil
	}
	err = m.locked(ctx, project, s.ID, func(ctx context.Context, latest *catalog.Session) error {
		s = latest
		if err := m.wake(ctx, s); err != nil {
			return err
		}
		v = m.vmOf(s.ID)
		if v == nil {
			return catalog.Moved(s)
		}
		v.Activity().Begin() // an idle pause needs the lock, so none is under way
		return nil
	})
	return v, s, err
}

// awaitStart returns the execution that a start under way leads to, with its activity begun, or nil.
// A session's first request so need not queue for its lock behind the repairs, or read its record again.
func (m *Manager) awaitStart(ctx context.Context, s *catalog.Session) *vm {
	ended, underWay := m.startEnds.Load(s.ID)
	if !underWay || s.State != starting {
		return nil
	}
	select {
	case <-ended.(chan struct{}):
	case <-ctx.Done():
		return nil
	}
	if v := m.vmOf(s.ID); v != nil && v.epoch >= s.Epoch && v.Context().Err() == nil && v.Activity().Begin() {
		return v
	}
	return nil
}

func (m *Manager) wake(ctx context.Context, s *catalog.Session) error {
	switch {
	case m.vmOf(s.ID) != nil:
		return nil
	case !s.Alive():
		return usable(s)
	case s.State == crashed && s.Recovering():
		return errRecovering(s)
	case s.State == crashed && s.Snapshot.Live() && !s.Unsalvaged:
		return api.Errorf(api.CodeWrongState, "session %q was lost with its host: `cairn session resume %[1]s` carries on from its last checkpoint", s.Name)
	case s.State == crashed:
		return api.Errorf(api.CodeWrongState, "session %q has crashed: `cairn session resume %[1]s` boots it from its disk, and `cairn restore` rolls it back", s.Name)
	case s.DesiredState == api.DesiredSuspended:
		return api.Errorf(api.CodeWrongState, "session %q is suspended: run `cairn session resume %[1]s` first", s.Name)
	}
	return m.start(ctx, s)
}

package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// usable refuses the record of a session that has ended.
func usable(s *catalog.Session) error {
	if !s.Alive() {
		return api.Errorf(api.CodeWrongState, "session %q has %s: delete it, and create it again", s.Name, s.State)
	}
	return nil
}

// Update changes a session, and returns once it is in its desired state.
func (m *Manager) Update(ctx context.Context, project, ref string, update api.SessionUpdate) (*catalog.Session, error) {
	// This takes no lock: a tighter policy must not wait for a long capture.
	updated, err := m.updateWithWrites(ctx, project, ref, update.Writes, func(s *catalog.Session) error {
		s.UpdateMeta(update.MetaUpdate)
		api.Set(&s.IdleTimeout, update.IdleTimeout)
		api.Set(&s.TTL, update.TTL)
		api.Set(&s.OnDestroy, update.OnDestroy)
		s.Protect(update.CheckpointEvery, update.Recovery)
		if err := moveDeadline(s, update.DeadlineIn, update.OnDeadline); err != nil {
			return err
		}
		return m.choosePolicy(ctx, s, update.PolicyID, update.InheritPolicy)
	})
	if err != nil {
		return nil, err
	}
	m.setTimers(updated)
	if update.CheckpointEvery != nil && updated.CheckpointEvery == "" {
		m.removePoints(m.lasting(ctx), updated)
	}
	// A session that is here is automatic by the time that the caller hears so. Any other waits for its host's repair.
	if update.Recovery != nil && updated.HostID == m.HostID && needsAcknowledging(updated) {
		if err := m.locked(ctx, project, updated.ID, m.acknowledge); err != nil {
			return nil, err
		}
	}
	if update.DesiredState == nil {
		return updated, nil
	}
	err = m.locked(ctx, project, updated.ID, func(ctx context.Context, s *catalog.Session) error {
		updated = s
		if v := m.vmOf(s.ID); v != nil && update.Reboot {
			if err := m.forceStop(ctx, s, v, errors.New("a reboot was asked for")); err != nil {
				return fmt.Errorf("session %q runs on: %w", s.Name, err)
			}
		}
		switch {
		case usable(s) != nil:
			return usable(s)
		case *update.DesiredState == api.DesiredSuspended:
			return m.suspend(ctx, s, Suspend, api.DesiredSuspended)
		case m.vmOf(s.ID) == nil:
			return m.start(ctx, s)
		}
		return nil
	})
	return updated, err
}

// Stats says how much of its snapshot a running session has read.
func (m *Manager) Stats(ctx context.Context, project, ref string) (api.SessionStats, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return api.SessionStats{}, err
	}
	// A start commits its record just before it serves.
	if s.State == running && m.vmOf(s.ID) == nil {
		if err := m.locked(ctx, project, s.ID, func(context.Context, *catalog.Session) error { return nil }); err != nil {
			return api.SessionStats{}, err
		}
	}
	v := m.vmOf(s.ID)
	if v == nil {
		return api.SessionStats{}, api.Errorf(api.CodeWrongState, "session %q is %s, and only a running one has statistics", s.Name, s.State)
	}
	return v.Stats(ctx)
}

// Usage samples what a session's guest uses, and returns its latest samples. A
// session with no VM has none. This neither wakes it nor keeps it awake.
func (m *Manager) Usage(ctx context.Context, project, ref string) ([]api.Usage, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return nil, err
	}
	v := m.vmOf(s.ID)
	if v == nil {
		return nil, nil
	}
	samples, err := v.Usage(ctx)
	if v.Context().Err() != nil {
		return nil, nil
	}
	return samples, err
}

// Waive lets a session write although it has missed an action.
func (m *Manager) Waive(ctx context.Context, project, ref, by string, waiver api.WaiverCreate) (waived []api.Action, err error) {
	err = m.locked(ctx, project, ref, func(ctx context.Context, s *catalog.Session) error {
		// A pending rewind would wipe the waiver out.
		if err := errors.Join(usable(s), m.settle(ctx, s)); err != nil {
			return err
		}
		waived, err = m.Ledger.Waive(ctx, s, by, waiver)
		return err
	})
	return waived, err
}

package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

func deadlinePassed(s *catalog.Session, now time.Time) bool {
	return !s.Deadline.IsZero() && !now.Before(s.Deadline)
}

// deletionIsDue holds for an expired session too. A failed one is left to say why, and goes by itself.
func deletionIsDue(s *catalog.Session, now time.Time) bool {
	return deadlinePassed(s, now) && cmp.Or(s.OnDeadline, api.DeadlineDelete) == api.DeadlineDelete && s.State != failed
}

// moveDeadline applies those of in and then that are not nil.
func moveDeadline(s *catalog.Session, in *api.Duration, then *api.OnDeadline) error {
	now := time.Now().UTC()
	// The deletion may be under way, and would make a success here untrue.
	if (in != nil || then != nil) && deletionIsDue(s, now) {
		return api.Errorf(api.CodeWrongState, "session %q has passed its deadline, and is being deleted: create another", s.Name)
	}
	api.Set(&s.OnDeadline, then)
	switch {
	case in == nil:
	case *in == "":
		s.Deadline = time.Time{}
	default:
		s.Deadline = now.Add(in.Value())
	}
	return nil
}

func (m *Manager) deleteAtDeadline(project, id string) error {
	due := func(s *catalog.Session) bool { return deletionIsDue(s, time.Now()) }
	err := m.deleteAs(catalog.WithReason(m.ctx, "deadline"), project, id, ending{why: "reached its deadline", due: due})
	if errors.Is(err, errNotDue) {
		return nil
	}
	return err
}

// restAtDeadline suspends or pauses a session, and only then removes the
// deadline, so that a failure between the two is repaired. The caller holds the lock.
func (m *Manager) restAtDeadline(ctx context.Context, s *catalog.Session) (err error) {
	v, met := m.vmOf(s.ID), s.Deadline
	switch {
	case s.OnDeadline == api.DeadlineSuspend:
		err = m.suspend(ctx, s, Suspend, api.DesiredSuspended)
	case v != nil:
		err = m.suspend(ctx, s, Pause, api.DesiredActive)
	}
	if err == nil {
		return m.update(ctx, s, func(s *catalog.Session) {
			if s.Deadline.Equal(met) {
				s.Deadline = time.Time{}
			}
		})
	}
	if v != nil {
		// Each try changes the record, which calls for another repair at once.
		wait := firstRetry
		if execution.IsFault(err) {
			wait = vmm.HangTimeout
		}
		m.mu.Lock()
		v.restAfter = time.Now().Add(wait)
		m.mu.Unlock()
	}
	return err
}

// awaitDeadline asks for a repair when one will be due. For a deadline that has
// passed it must not: each repair would call for another. The change that set it has called for one.
func (m *Manager) awaitDeadline(s *catalog.Session) {
	if s.Deadline.IsZero() || s.HostID != m.HostID {
		return
	}
	for _, at := range []time.Time{s.Deadline, m.facts(s.ID).restAfter} {
		if wait := time.Until(at); wait > 0 {
			m.repairs.add(s.Project, s.ID, wait)
		}
	}
}

package lifecycle

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// lookAfter is for a record of this host's that has just been read or written. It
// applies the session's time limits, and starts it if it is starting.
func (m *Manager) lookAfter(s *catalog.Session) {
	m.configure(s)
	if s.State == api.SessionStarting {
		m.repairs.add(s.Project, s.ID, 0)
	}
}

// repair brings a session to what its record asks for. It goes by how things
// stand, and not by why it was called, so a needless call does no harm. The queue
// calls it again for as long as it fails.
func (m *Manager) repair(project, id string) error {
	leave, err := m.enter()
	if err != nil {
		return nil //nolint:nilerr // the next hostd looks at every session
	}
	defer leave()
	err = m.nextRepair(m.ctx, project, id)
	if isAway(err) || api.HasCode(err, api.CodeNotFound) {
		m.disown(id)
		return nil
	}
	m.report("repair a session", id, err)
	return err
}

func (m *Manager) nextRepair(ctx context.Context, project, id string) error {
	s, err := m.own(ctx, project, id)
	if err != nil {
		return err
	}
	if hasExpired(s) {
		return m.expire(project, id)
	}
	// This comes first because an expiry must be able to cut a stuck start short.
	m.scheduleExpiry(s)
	unlock, err := m.locks.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if s, err = m.own(ctx, project, id); err != nil {
		return err
	}
	return m.reconciled(m.finishStart)(ctx, s)
}

// own returns a session's record, unless it is another host's.
func (m *Manager) own(ctx context.Context, project, id string) (*catalog.Session, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, id)
	if err == nil && s.HostID != m.HostID {
		return nil, awayError{catalog.Moved(s)}
	}
	return s, err
}

// repairIfUnsure is for the error of a write, which may have been committed all the same.
func (m *Manager) repairIfUnsure(s *catalog.Session, err error) {
	if api.HasCode(err, api.CodeUnavailable) && !errors.Is(err, errClosing) {
		m.repairs.retry(s.Project, s.ID)
	}
}

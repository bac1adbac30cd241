package session

import (
	"context"
	"errors"
	"iter"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// awayError is for a session that has passed to another host, or to another execution.
type awayError struct{ error }

func (e awayError) Unwrap() error { return e.error }

func isAway(err error) bool {
	_, away := errors.AsType[awayError](err)
	return away
}

// take makes this host the one that may change a session. The caller holds the lock.
func (m *Manager) take(ctx context.Context, s *catalog.Session) error {
	if s.HostID == m.HostID {
		return nil
	}
	m.stopVM(s, "was moved to another host")
	taken, err := m.Catalog.Sessions.Update(ctx, s.Project, s.ID, func(s *catalog.Session) error {
		if s.Hosted() && s.HostID != m.HostID {
			return awayError{catalog.Moved(s)}
		}
		s.HostID = m.HostID
		return nil
	})
	if err == nil {
		*s = *taken
	}
	return err
}

// hostOf returns a session's host, or an error if that is not up.
func (m *Manager) hostOf(ctx context.Context, s *catalog.Session) (api.Host, error) {
	host, err := m.Cluster.Find(ctx, s.HostID)
	if api.HasCode(err, api.CodeNotFound) || err == nil && !host.Up {
		if s.Fences {
			return host, api.Errorf(api.CodeUnavailable, "session %q is on host %s, which is not answering: try again once it has been recovered, or see `cairn session show %[1]s`", s.Name, s.HostID)
		}
		err = api.Errorf(api.CodeUnavailable, "session %q is on host %s, which is not answering: start its hostd or, if it is lost, run `cairn host declare-dead %[2]s`", s.Name, s.HostID)
	}
	return host, err
}

// Locate returns the host that should handle a request about a session. With
// wake, it first starts one that is due to run, since that may move it.
func (m *Manager) Locate(ctx context.Context, project, ref string, wake bool) (hostID string, _ error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return "", err
	}
	if s.HostID != m.HostID {
		if host, err := m.hostOf(ctx, s); err == nil || s.Hosted() {
			return host.ID, err
		}
	}
	hostID = m.HostID
	if wake && (s.State != running || m.vmOf(s.ID) == nil) {
		err = m.locked(ctx, project, s.ID, func(ctx context.Context, s *catalog.Session) error {
			defer func() { hostID = s.HostID }()
			return m.wake(ctx, s)
		})
	}
	// A request that waited for the lock behind a move goes where that led.
	if isAway(err) {
		return m.Locate(ctx, project, s.ID, wake)
	}
	return hostID, err
}

// startOn hands a session to another host, which sees that in etcd, and waits
// until it has started, has failed to, or has been handed back.
func (m *Manager) startOn(ctx context.Context, s *catalog.Session, hostID string) error {
	if err := m.advance(ctx, s, Start, func(s *catalog.Session) { s.HostID, s.Error, s.Trace.Asker = hostID, nil, tracing.Parent(ctx) }); err != nil {
		return err
	}
	decided := func(s *catalog.Session) bool { return s.State != starting || s.HostID == m.HostID }
	for !decided(s) {
		latest, err := m.Catalog.Sessions.Wait(ctx, s.Project, s.ID, placement.OfferTimeout, decided)
		if err != nil {
			return err
		}
		*s = *latest
		if !decided(s) {
			if _, err := m.hostOf(ctx, s); err != nil {
				return err
			}
		}
	}
	switch {
	case s.Error != nil:
		return s.Error.View()
	case s.State == starting:
		return api.Errorf(api.CodeNoCapacity, "other sessions took the room on host %s", hostID)
	}
	return nil
}

// Own ranges over the sessions that this host has.
func (m *Manager) Own(ctx context.Context) iter.Seq2[*catalog.Session, error] {
	return m.Catalog.Sessions.Select(ctx, catalog.Query{HostID: m.HostID}, m.Tasks.PassOver)
}

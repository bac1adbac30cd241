package lifecycle

import (
	"context"
	"errors"
	"path"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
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
	m.retire(s, "was moved to another host")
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
	if wake && (s.State != api.SessionRunning || m.running(s.ID) == nil) {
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

// follow acts on what other hosts do to sessions, until the manager closes.
func (m *Manager) follow() {
	for ; m.ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		m.report("follow the cluster's sessions", m.HostID, m.followUntilGap())
	}
}

func (m *Manager) followUntilGap() error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(m.ctx))
	defer cancel()
	sessions := m.Catalog.Sessions
	for resp := range m.Catalog.Etcd.Watch(ctx, sessions.Prefix(), clientv3.WithPrefix(), clientv3.WithCreatedNotify()) {
		if resp.Created {
			if err := m.catchUp(ctx); err != nil {
				return err
			}
		}
		for _, event := range resp.Events {
			if event.Type == clientv3.EventTypeDelete {
				id := path.Base(string(event.Kv.Key))
				m.background(func() {
					m.disown(id)
					m.removeLogs(id)
				})
				continue
			}
			s, err := sessions.Parse(event.Kv)
			m.report("read a session", string(event.Kv.Key), err)
			if err == nil {
				m.notice(s)
			}
		}
	}
	return nil
}

// catchUp stands in for the events that were missed.
func (m *Manager) catchUp(ctx context.Context) error {
	for id := range m.allRunning() {
		m.background(func() { m.disown(id) })
	}
	for s, err := range m.Catalog.Sessions.Readable(ctx, "", m.passOver) {
		if err != nil {
			return err
		}
		m.notice(s)
	}
	return nil
}

func (m *Manager) notice(s *catalog.Session) {
	if s.HostID == m.HostID {
		m.lookAfter(s)
		return
	}
	m.repairs.forget(s.ID)
	if m.running(s.ID) != nil {
		m.background(func() { m.disown(s.ID) })
	}
}

// disown stops a VM whose session is no longer this host's. The ledger has
// refused it since the epoch changed, so this only frees the host.
func (m *Manager) disown(id string) {
	unlock, err := m.locks.lock(m.ctx, id)
	if err != nil {
		return
	}
	defer unlock()
	for e := m.running(id); e != nil && m.ctx.Err() == nil; time.Sleep(time.Second) {
		s, err := m.Catalog.Sessions.Get(m.ctx, e.project, id)
		if api.HasCode(err, api.CodeNotFound) {
			s, err = &catalog.Session{Meta: catalog.Meta{ID: id, Project: e.project, Name: id}}, nil
		}
		m.report("check a session's host", id, err)
		if err != nil {
			continue
		}
		if s.HostID != m.HostID || s.Epoch != e.epoch {
			m.retire(s, "was taken over by another host")
		}
		return
	}
}

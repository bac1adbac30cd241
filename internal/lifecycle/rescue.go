package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// DeclareDead takes an operator's word that a host is lost. Its executions are
// fenced, what it was sending is in doubt, and this host takes its sessions.
// Calling it again finishes what was cut short.
func (m *Manager) DeclareDead(ctx context.Context, ref string) (result api.Evacuation, err error) {
	if result.Host, err = m.Cluster.SetState(ctx, ref, api.HostDead); err != nil {
		return result, err
	}
	// If it comes back just now, it still loses its sessions before its pins.
	if result.Sessions, err = m.rescue(ctx, result.Host.ID); err != nil {
		return result, err
	}
	// Only now can the host neither claim an action nor record a snapshot.
	return result, errors.Join(m.Ledger.DeclareDead(ctx, result.Host.ID), m.Catalog.DropPins(ctx, result.Host.ID))
}

// ForgetHost removes a dead host's record, having finished its declaration,
// which could not be repeated afterwards.
func (m *Manager) ForgetHost(ctx context.Context, ref string) error {
	host, err := m.Cluster.Find(ctx, ref)
	if err == nil && host.State == api.HostDead {
		_, err = m.DeclareDead(ctx, host.ID)
	}
	if err != nil {
		return err
	}
	return m.Cluster.Forget(ctx, host.ID)
}

// rescue takes over all that belongs to the given hosts, and to any that is
// dead or has no record.
func (m *Manager) rescue(ctx context.Context, hostIDs ...string) ([]api.Move, error) {
	unpin, err := m.Catalog.Pin(ctx, m.HostID)
	if err != nil {
		return nil, err
	}
	defer unpin()
	r := &rescuer{Manager: m, lost: map[string]bool{m.HostID: false}}
	for _, id := range hostIDs {
		r.lost[id] = id != m.HostID
	}
	sessions, err := orphans(ctx, r, m.Catalog.Sessions, func(s *catalog.Session) string { return s.HostID }, func(s *catalog.Session) error {
		return r.recover(ctx, s)
	})
	moves := []api.Move{}
	for _, s := range sessions {
		m.lookAfter(s)
		if s.Alive() {
			moves = append(moves, describeMove(s))
		}
	}
	_, buildErr := orphans(ctx, r, m.Catalog.Templates, func(t *catalog.Template) string { return t.HostID }, func(t *catalog.Template) error {
		t.HostID = m.HostID
		if t.State == api.TemplateBuilding {
			failBuild(t, api.Errorf(api.CodeHostNotReady, "its host was lost: create the template again"))
		}
		return nil
	})
	_, drillErr := orphans(ctx, r, m.Catalog.Drills, func(d *catalog.Drill) string { return d.HostID }, func(d *catalog.Drill) error {
		d.HostID = m.HostID
		return nil
	})
	return moves, errors.Join(err, buildErr, drillErr)
}

// rescuer remembers what one rescue has looked up.
type rescuer struct {
	*Manager
	lost map[string]bool
	// latest is the newest checkpoint of each execution.
	latest map[epochOf]*catalog.Checkpoint
}

type epochOf struct {
	sessionID string
	epoch     int64
}

func (r *rescuer) isLost(ctx context.Context, hostID string) (bool, error) {
	if lost, known := r.lost[hostID]; known {
		return lost, nil
	}
	host, err := r.Cluster.Find(ctx, hostID)
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return false, err
	}
	r.lost[hostID] = err != nil || host.State == api.HostDead
	return r.lost[hostID], nil
}

// orphans applies adopt to each record whose host is lost, and returns the results.
func orphans[T any, P catalog.Record[T]](ctx context.Context, r *rescuer, table *catalog.Table[T, P], hostOf func(P) string, adopt func(P) error) (adopted []P, _ error) {
	orphaned := func(record P) error {
		lost, err := r.isLost(ctx, hostOf(record))
		if err == nil && !lost {
			err = errKept
		}
		return err
	}
	for record, err := range table.Readable(ctx, "", r.passOver) {
		if err == nil {
			err = orphaned(record)
		}
		if err == nil {
			record, err = table.Update(ctx, record.Metadata().Project, record.Metadata().ID, func(latest P) error {
				if err := orphaned(latest); err != nil {
					return err
				}
				return adopt(latest)
			})
		}
		if err == nil {
			adopted = append(adopted, record)
		} else if !errors.Is(err, errKept) && !api.HasCode(err, api.CodeNotFound) {
			return adopted, err
		}
	}
	return adopted, nil
}

// recover rewrites the record of a session whose host is lost. One that had a
// VM goes back to the last state that reached the store, and waits there as
// crashed, since work has been lost and its owner may prefer another checkpoint.
func (r *rescuer) recover(ctx context.Context, s *catalog.Session) error {
	s.HostID = r.HostID
	if !s.Hosted() {
		return nil
	}
	if s.State == api.SessionStarting && !s.Unsalvaged {
		s.Epoch++ // its gateway had not opened, so it can simply start again
		return nil
	}
	c, err := r.lastCheckpoint(ctx, s)
	if err != nil {
		return err
	}
	from := "the state in which it last started"
	s.RewindTo(s.Snapshot, s.Marks)
	if c != nil {
		s.RewindTo(c.Snapshot, c.Marks)
		s.ParentID, from = c.ID, fmt.Sprintf("checkpoint %q", c.Name)
	}
	s.Epoch++
	s.Error = catalog.ProblemOf(api.Errorf(api.CodeHostNotReady, "session %q was lost with its host: `cairn session resume %[1]s` carries on from %s", s.Name, from))
	return session.Apply(s, session.Crash)
}

// lastCheckpoint returns the newest one of the session's latest execution that
// is not in the trash, or nil.
func (r *rescuer) lastCheckpoint(ctx context.Context, s *catalog.Session) (*catalog.Checkpoint, error) {
	if r.latest == nil {
		all, err := r.newestFirst(ctx, "", func(c *catalog.Checkpoint) bool { return c.DeletedAt.IsZero() })
		if err != nil {
			return nil, err
		}
		r.latest = map[epochOf]*catalog.Checkpoint{}
		for _, c := range slices.Backward(all) {
			r.latest[epochOf{c.CapturedFrom, c.Epoch}] = c
		}
	}
	return r.latest[epochOf{s.ID, s.Epoch}], nil
}

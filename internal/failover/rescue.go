package failover

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/build"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// rescueInterval is how long a declaration of death that was cut short can stay unfinished.
const rescueInterval = 10 * time.Minute

var errNotLost = errors.New("its host is not lost")

// Job finishes such declarations. It waits first: a runner is elected just when the
// last can be declared dead, and DeclareDead reports only the sessions that it takes itself.
func (m Mover) Job() jobs.Job {
	return jobs.Job{Name: "rescue", Do: func(ctx context.Context) (wait time.Duration, err error) {
		select {
		case <-time.After(rescueInterval):
			_, err = m.Rescue(ctx)
		case <-ctx.Done():
		}
		return 0, err
	}}
}

// DeclareDead takes an operator's word that a host is lost. Its executions are
// fenced, what it was sending is in doubt, and this host takes its sessions.
// Calling it again finishes what was cut short.
func (m Mover) DeclareDead(ctx context.Context, ref string) (result api.Evacuation, err error) {
	if result.Host, err = m.Cluster.SetState(ctx, ref, api.HostDead); err != nil {
		return result, err
	}
	// If it comes back just now, it still loses its sessions before its pins.
	if result.Sessions, err = m.Rescue(ctx, result.Host.ID); err != nil {
		return result, err
	}
	// Only now can the host neither claim an action nor record a snapshot.
	return result, errors.Join(m.Ledger.DeclareDead(ctx, result.Host.ID), m.Catalog.DropPins(ctx, result.Host.ID))
}

// ForgetHost removes a dead host's record, having finished its declaration,
// which could not be repeated afterwards.
func (m Mover) ForgetHost(ctx context.Context, ref string) error {
	host, err := m.Cluster.Find(ctx, ref)
	if err == nil && host.State == api.HostDead {
		_, err = m.DeclareDead(ctx, host.ID)
	}
	if err != nil {
		return err
	}
	return m.Cluster.Forget(ctx, host.ID)
}

// Rescue takes over all that belongs to the given hosts, and to any that is
// dead or has no record.
func (m Mover) Rescue(ctx context.Context, hostIDs ...string) ([]api.Move, error) {
	unpin, err := m.Catalog.Pin(ctx, m.HostID)
	if err != nil {
		return nil, err
	}
	defer unpin()
	r := &rescuer{Mover: m, lost: map[string]bool{m.HostID: false}}
	for _, id := range hostIDs {
		r.lost[id] = id != m.HostID
	}
	sessions, err := orphans(ctx, r, m.Catalog.Sessions, func(s *catalog.Session) string { return s.HostID }, func(s *catalog.Session) error {
		return session.Recover(ctx, s, m.HostID, m.Checkpoints, slices.Contains(hostIDs, s.HostID))
	})
	if err == nil {
		err = r.endStoring(ctx)
	}
	moves := []api.Move{}
	for _, s := range sessions {
		if s.Alive() {
			moves = append(moves, describeMove(s))
		}
	}
	_, buildErr := orphans(ctx, r, m.Catalog.Templates, func(t *catalog.Template) string { return t.HostID }, func(t *catalog.Template) error {
		t.HostID = m.HostID
		if t.State == api.TemplateBuilding {
			build.Fail(t, api.Errorf(api.CodeHostNotReady, "its host was lost: create the template again"))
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
	Mover
	lost map[string]bool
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

// endStoring is for the captures of live forks that lost hosts were storing. Their forks have been recovered.
func (r *rescuer) endStoring(ctx context.Context) error {
	for c, err := range r.Catalog.Checkpoints.Select(ctx, catalog.Query{Storing: true}, r.Tasks.PassOver) {
		lost := false
		if err == nil {
			lost, err = r.isLost(ctx, c.Storing.HostID)
		}
		if lost {
			err = r.Checkpoints.EndStoring(ctx, c)
		}
		if err != nil && !api.HasCode(err, api.CodeNotFound) {
			return err
		}
	}
	return nil
}

// orphans applies adopt to each record whose host is lost, and returns the results.
func orphans[T any, P catalog.Record[T]](ctx context.Context, r *rescuer, table *catalog.Table[T, P], hostOf func(P) string, adopt func(P) error) (adopted []P, _ error) {
	orphaned := func(record P) error {
		lost, err := r.isLost(ctx, hostOf(record))
		if err == nil && !lost {
			err = errNotLost
		}
		return err
	}
	for record, err := range table.Readable(ctx, "", r.Tasks.PassOver) {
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
		} else if !errors.Is(err, errNotLost) && !api.HasCode(err, api.CodeNotFound) {
			return adopted, err
		}
	}
	return adopted, nil
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// movedAtOnce bounds the guests that a drain or a shutdown holds paused.
const movedAtOnce = 4

// Drain stops this host from starting VMs, and moves its sessions to others. A
// running one is suspended here and resumed there. One that no host can take
// runs on, and the result says why. One that cannot be captured arrives as crashed.
func (m *Manager) Drain(ctx context.Context) (result api.Evacuation, err error) {
	others, err := m.otherActiveHosts(ctx)
	if err != nil {
		return result, err
	}
	if len(others) == 0 {
		return result, api.Errorf(api.CodeWrongState, "no other host is up and active to take the sessions: add one, or use `hostd shutdown` to suspend them")
	}
	if result.Host, err = m.Cluster.SetState(ctx, m.HostID, api.HostDrained); err != nil {
		return result, err
	}
	result.Sessions = []api.Move{}
	for s, err := range m.Catalog.Sessions.Readable(ctx, "", m.passOver) {
		if err != nil {
			return result, err
		}
		if s.HostID == m.HostID && s.Alive() {
			result.Sessions = append(result.Sessions, describeMove(s))
		}
	}
	var moving errgroup.Group
	moving.SetLimit(movedAtOnce)
	for i := range result.Sessions {
		move := &result.Sessions[i]
		moving.Go(func() error {
			err := m.lockedFirst(ctx, move.Project, move.SessionID, func(ctx context.Context, s *catalog.Session) error {
				defer func() { *move = describeMove(s) }()
				return m.moveAway(ctx, s, others[i%len(others)].ID)
			})
			if err != nil && !isAway(err) && !api.HasCode(err, api.CodeNotFound) {
				move.Error = api.ToProblem(err)
			}
			return nil
		})
	}
	return result, moving.Wait()
}

// moveAway gives a session that is at rest to keeper, and places any other.
func (m *Manager) moveAway(ctx context.Context, s *catalog.Session, keeper string) error {
	running := m.running(s.ID) != nil
	if running {
		if _, err := m.place(ctx, Inquiry{fmt.Sprintf("session %q", s.Name), s.Snapshot}, never); err != nil {
			return err
		}
	} else if s.State == api.SessionStarting {
		return m.activate(ctx, s)
	}
	if err := m.putToRest(ctx, s); err != nil {
		return err
	}
	if !running || s.State == api.SessionCrashed {
		return m.update(ctx, s, func(s *catalog.Session) { s.HostID = keeper })
	}
	err := m.activate(ctx, s)
	// An offer reserves nothing, so another session may have taken the room.
	if api.HasCode(err, api.CodeNoCapacity) && m.take(ctx, s) == nil {
		err = errors.Join(err, m.recordStart(ctx, s, m.restore(ctx, s)))
	}
	return err
}

func describeMove(s *catalog.Session) api.Move {
	return api.Move{Project: s.Project, SessionID: s.ID, Name: s.Name, State: s.State, HostID: s.HostID}
}

// Package failover takes the sessions off a host: by a drain, at a shutdown, or once it is lost,
// on an operator's word or by automatic recovery.
package failover

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// movedAtOnce bounds the guests that a drain or a shutdown keeps paused.
const movedAtOnce = 4

// Mover does that from the host of its Sessions. It is safe for concurrent use.
type Mover struct{ *session.Manager }

// Drain stops this host from starting VMs, and moves its sessions to others. A
// running one is suspended here and resumed there. One that no host can take
// runs on, and the result says why. One that cannot be captured arrives as crashed.
func (m Mover) Drain(ctx context.Context) (result api.Evacuation, err error) {
	others, err := m.Placer.OtherActiveHosts(ctx)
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
	for s, err := range m.Own(ctx) {
		if err != nil {
			return result, err
		}
		if s.Alive() {
			result.Sessions = append(result.Sessions, describeMove(s))
		}
	}
	var moving errgroup.Group
	moving.SetLimit(movedAtOnce)
	for i := range result.Sessions {
		move := &result.Sessions[i]
		moving.Go(func() error {
			s, err := m.MoveAway(ctx, move.Project, move.SessionID, others[i%len(others)].ID)
			if s != nil {
				*move = describeMove(s)
			}
			if err != nil {
				move.Error = api.ToProblem(err)
			}
			return nil
		})
	}
	return result, moving.Wait()
}

func describeMove(s *catalog.Session) api.Move {
	return api.Move{Project: s.Project, SessionID: s.ID, Name: s.Name, State: s.State, HostID: s.HostID}
}

// SuspendAll readies this host to shut down, and returns how many sessions it suspended.
func (m Mover) SuspendAll(ctx context.Context) (count int, failures error) {
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	group.SetLimit(movedAtOnce)
	for s, err := range m.Own(ctx) {
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		if !s.Hosted() {
			continue
		}
		group.Go(func() error {
			suspended, err := m.Rest(ctx, s.Project, s.ID)
			mu.Lock()
			defer mu.Unlock()
			if suspended {
				count++
			}
			failures = errors.Join(failures, err)
			return nil
		})
	}
	err := group.Wait()
	return count, errors.Join(failures, err)
}

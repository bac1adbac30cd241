package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
)

// Rest suspends a session of a host that is shutting down, and leaves its desired
// state, so the next command wakes it. One that cannot be captured crashes, and keeps its disk.
func (m *Manager) Rest(ctx context.Context, project, id string) (wasSuspended bool, _ error) {
	err := m.lockedFirst(ctx, project, id, func(ctx context.Context, s *catalog.Session) error {
		if s.State == starting && m.start(ctx, s) != nil || s.HostID != m.HostID {
			return nil //nolint:nilerr // it has no VM here, and its record says why
		}
		ran := m.vmOf(s.ID) != nil
		err := m.putToRest(ctx, s)
		wasSuspended = ran && s.State == suspended
		return err
	})
	return wasSuspended, err
}

// MoveAway takes a session off this host. One that runs is suspended, and resumed
// where there is room, and any other is given to keeper, or to another if that is too old for it.
// It returns the record as it was left, or nil if the session had gone already.
func (m *Manager) MoveAway(ctx context.Context, project, id, keeper string) (moved *catalog.Session, _ error) {
	err := m.lockedFirst(ctx, project, id, func(ctx context.Context, s *catalog.Session) error {
		moved = s
		return m.moveAway(ctx, s, keeper)
	})
	if isAway(err) || api.HasCode(err, api.CodeNotFound) {
		err = nil
	}
	return moved, err
}

func (m *Manager) moveAway(ctx context.Context, s *catalog.Session, keeper string) error {
	ran := m.vmOf(s.ID) != nil
	if ran {
		if _, err := m.Placer.Place(ctx, inquiry(s), placement.Best); err != nil {
			return err
		}
	} else if s.State == starting {
		return m.start(ctx, s)
	}
	if err := m.putToRest(ctx, s); err != nil {
		return err
	}
	if !ran || s.State == crashed {
		hostID, err := m.Placer.Keeper(ctx, inquiry(s), keeper)
		if err != nil {
			return err
		}
		return m.update(ctx, s, func(s *catalog.Session) { s.HostID = hostID })
	}
	err := m.start(ctx, s)
	// An offer reserves nothing, so another session may have taken the room.
	if api.HasCode(err, api.CodeNoCapacity) && m.take(ctx, s) == nil {
		err = errors.Join(err, m.recordStart(ctx, s, m.restore(ctx, s)))
	}
	return err
}

func inquiry(s *catalog.Session) placement.Inquiry {
	return placement.Inquiry{What: fmt.Sprintf("session %q", s.Name), Snapshot: s.Snapshot, Automatic: s.Automatic()}
}

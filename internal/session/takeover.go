package session

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// ErrUnstored is for a live fork whose state only its host has.
var ErrUnstored = errors.New("it is not durable")

// TakeOver gives this host an automatic session of one that roll has as down. It fails with
// catalog.ErrCondition if that host, or the session, has changed since. A repair then starts the session.
func (m *Manager) TakeOver(ctx context.Context, roll catalog.Roll, s *catalog.Session) error {
	lost, chosenID := *s, ""
	if s.AwaitsStore() {
		origin, err := m.Catalog.Checkpoints.Get(ctx, s.Project, s.CheckpointID)
		if err != nil || !origin.InStore() {
			return errors.Join(ErrUnstored, err)
		}
		lost.Snapshot.Images, lost.Durability = origin.Snapshot.Images, api.DurabilityDurable
	}
	var chosen *catalog.Checkpoint
	if needsExecution(s) {
		var err error
		if chosen, err = m.chooseState(ctx, &lost); err != nil {
			return err
		}
	}
	if chosen != nil {
		chosenID = chosen.ID
	}
	when := append(roll.StillDown(lost.HostID), m.Catalog.StillLatest(s, chosenID, roll.Revision)...)
	_, err := m.Catalog.Sessions.UpdateIf(ctx, s.Project, s.ID, when, func(s *catalog.Session) error {
		if s.ModRevision != lost.ModRevision {
			return catalog.ErrCondition
		}
		s.Snapshot, s.Durability, s.RecoveryTrouble = lost.Snapshot, lost.Durability, nil
		err := leaveLostHost(s, chosen)
		s.HostID = m.HostID
		return err
	})
	if err != nil {
		return err
	}
	m.Tasks.Log.Warn("session taken from a host that is down", "project", s.Project, "session", s.ID, "host", lost.HostID, "state", lost.State)
	// A recovery does this again, but a session at rest has none, and one may be called off.
	return m.endLostWork(ctx, s.ID, lost.HostID)
}

// endLostWork is for what a host had under way for a session that has been taken from it.
func (m *Manager) endLostWork(ctx context.Context, sessionID, hostID string) error {
	return errors.Join(m.Ledger.DoubtSends(ctx, sessionID, hostID), m.Catalog.DropPins(ctx, pinOwner(hostID, sessionID)))
}

// leaveLostHost changes nothing of a session at rest, which needs no VM until it is used.
func leaveLostHost(s *catalog.Session, chosen *catalog.Checkpoint) error {
	if !s.Hosted() {
		return nil
	}
	ran := needsExecution(s)
	if ran || !s.Recovering() {
		noteLoss(s, api.LossHost)
		s.LastRecovery.From = api.FromStart
	}
	if ran {
		goBack(s, chosen)
	} else {
		s.Epoch++ // its gateway had not opened, so it can simply start again
	}
	s.Error = catalog.ProblemOf(api.Errorf(api.CodeHostNotReady, "session %q was lost with host %s, and is being recovered", s.Name, s.HostID))
	return Apply(s, Crash)
}

// pinOwner stands for the host in a pin whose commit compares the session's host and epoch. Such
// a pin can be dropped once the session has been taken, though the host's other pins cannot.
func pinOwner(hostID, sessionID string) string { return hostID + "/" + sessionID }

// pinnedFor is pinned for such a commit.
func (m *Manager) pinnedFor(ctx context.Context, s *catalog.Session, do func() error) error {
	return m.Catalog.WithPin(ctx, pinOwner(m.HostID, s.ID), do)
}

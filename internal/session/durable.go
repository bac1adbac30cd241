package session

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// awaitDurable comes before anything that stores a session, or that takes its snapshot
// for its state. It fails if a try at the upload does. The caller holds the lock.
func (m *Manager) awaitDurable(ctx context.Context, s *catalog.Session) error {
	if !s.AwaitsStore() {
		return nil
	}
	if err := m.learnOutcome(ctx, s); err != nil || s.Alive() {
		return err
	}
	return s.Error.View()
}

// learnOutcome makes a live fork durable or lost, once its capture is. The caller holds the lock.
func (m *Manager) learnOutcome(ctx context.Context, s *catalog.Session) error {
	if !s.AwaitsStore() {
		return nil
	}
	c, err := m.Checkpoints.Await(ctx, s.Project, s.CheckpointID)
	if api.HasCode(err, api.CodeNotFound) || err == nil && !c.InStore() {
		return m.lose(ctx, s)
	}
	if err != nil {
		return err
	}
	if err := m.Executions.Rebase(ctx, c.ID, c.Snapshot.Images); err != nil {
		return err
	}
	// The checkpoint cannot be deleted until its forks have been told, so it is still a root.
	return m.pinned(ctx, func() error {
		return m.update(ctx, s, func(s *catalog.Session) { s.Snapshot.Images, s.Durability = c.Snapshot.Images, api.DurabilityDurable })
	})
}

func (m *Manager) lose(ctx context.Context, s *catalog.Session) error {
	if s.State != crashed {
		if err := m.advance(ctx, s, Crash, func(s *catalog.Session) { s.Unsalvaged = true }); err != nil {
			return err
		}
	}
	if err := m.advance(ctx, s, Fail, func(s *catalog.Session) { markLost(s, "its host's pager stopped") }); err != nil {
		return err
	}
	m.dropCrashed(s.ID)
	m.stopVM(s, "was lost")
	return nil
}

// markLost leaves the session its name, so that its owner finds out.
func markLost(s *catalog.Session, why string) {
	s.Epoch++
	s.Snapshot, s.Marks, s.Rewind, s.Unsalvaged = snapshot.Snapshot{}, nil, false, false
	s.Error = catalog.ProblemOf(api.Errorf(api.CodeHostNotReady,
		"session %q was lost before it was durable, as %s: delete it, and fork its source again", s.Name, why))
}

// recoverLiveFork is the first step of Recover for a live fork that is not durable.
func recoverLiveFork(ctx context.Context, s *catalog.Session, checkpoints *checkpoint.Keeper) error {
	c, err := checkpoints.Catalog.Checkpoints.Get(ctx, s.Project, s.CheckpointID)
	if err == nil && c.InStore() {
		s.Snapshot.Images, s.Durability = c.Snapshot.Images, api.DurabilityDurable
		return nil
	}
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	if err := Apply(s, Crash); err != nil {
		return err
	}
	markLost(s, "its host was declared dead")
	return Apply(s, Fail)
}

// admitHere stands in for placement, since only this host has a live fork's capture.
func (m *Manager) admitHere(ctx context.Context, s *catalog.Session) error {
	if offer := m.Placer.Offer(ctx, placement.Inquiry{What: "its snapshot", Snapshot: s.Snapshot}); offer.Refusal != nil {
		return offer.Refusal
	}
	return nil
}

// holdOf names the held capture that a session starts from, if any.
func holdOf(s *catalog.Session) string {
	if s.AwaitsStore() {
		return s.CheckpointID
	}
	return ""
}

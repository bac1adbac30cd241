package session

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// commit records a session's state, which has reached the store. It is called with a pin held.
type commit func(snapshot.Captured) error

// capture commits a session's present state, and leaves it running if it was.
func (m *Manager) capture(ctx context.Context, s *catalog.Session, commit commit) error {
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	v := m.vmOf(s.ID)
	if v == nil {
		return m.captureResting(ctx, s, commit)
	}
	paused, err := v.Pause()
	if err != nil {
		return err
	}
	paused.Resume()
	return m.storeAndCommit(ctx, s, paused, commit)
}

// errLeftPaused is for a commit that may or may not have landed, when the session has
// gone elsewhere, its record cannot be read, or hostd is stopping. Whoever next reads the record decides.
var errLeftPaused = errors.New("its VM was left paused")

// captureLast captures a session that is about to stop, and commits with the VM
// still paused, so that it does nothing that the snapshot lacks. On success the
// caller stops the VM. On failure it runs on, unless commit returned errLeftPaused.
func (m *Manager) captureLast(ctx context.Context, s *catalog.Session, commit commit) error {
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	v := m.vmOf(s.ID)
	if v == nil {
		return m.captureResting(ctx, s, commit)
	}
	m.syncFiles(ctx, s)
	paused, err := v.Pause()
	if err != nil {
		return err
	}
	err = m.storeAndCommit(ctx, s, paused, commit)
	if err != nil && !errors.Is(err, errLeftPaused) {
		paused.Resume()
	}
	return err
}

func (m *Manager) storeAndCommit(ctx context.Context, s *catalog.Session, c execution.Capture, commit commit) error {
	err := m.pinnedFor(ctx, s, func() error {
		stored, err := c.Store(ctx)
		if err != nil {
			return err
		}
		return commit(stored)
	})
	if err != nil {
		c.Abandon()
	}
	return err
}

func (m *Manager) captureResting(ctx context.Context, s *catalog.Session, commit commit) error {
	if err := m.awaitDurable(ctx, s); err != nil {
		return err
	}
	if err := m.settle(ctx, s); err != nil {
		return err
	}
	marks, err := m.Ledger.Marks(ctx, s)
	if err != nil {
		return err
	}
	return m.pinnedFor(ctx, s, func() error { return commit(snapshot.Captured{Snapshot: s.Snapshot, Marks: marks}) })
}

// settle finishes what a crash, a fork or a rollback has left pending in the
// record of a session that is not running.
func (m *Manager) settle(ctx context.Context, s *catalog.Session) error {
	if err := m.salvage(ctx, s); err != nil || !s.Rewind {
		return err
	}
	if err := m.Ledger.Begin(ctx, s, s.Marks); err != nil {
		return err
	}
	return m.update(ctx, s, func(s *catalog.Session) { s.Rewind = false })
}

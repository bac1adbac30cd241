package lifecycle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// captured is a session's state in the store.
type captured struct {
	snapshot                  catalog.Snapshot
	marks                     catalog.Marks
	changedBytes, storedBytes int64
	pause                     time.Duration
}

// store is step 4. The caller takes step 5, and commits the record, and holds a pin for both.
func (m *Manager) store(ctx context.Context, h *hold) (captured, error) {
	stored, err := h.e.machine.Commit(ctx, h.sealed)
	if err == nil {
		h.stages.Done("store")
		failpoint.Hit(ctx, PointCaptureStored)
	}
	snapshot := h.e.snapshot
	snapshot.Images, snapshot.Platform, snapshot.CA = stored.Images, stored.Platform, m.ca
	snapshot.WorkingSetIsOwn = false
	api.Set(&snapshot.WorkingSet, h.e.learned.Load())
	return captured{snapshot, h.marks, stored.ChangedBytes, stored.StoredBytes, h.pause}, err
}

// capture calls commit with a session's present state, and leaves it running if it was.
func (m *Manager) capture(ctx context.Context, s *catalog.Session, commit func(captured) error) error {
	e := m.running(s.ID)
	if e == nil {
		return m.captureResting(ctx, s, commit)
	}
	h, err := m.hold(e)
	if err != nil {
		return err
	}
	m.release(h)
	h.stages.Done("thaw")
	return m.storeAndCommit(ctx, h, commit)
}

// errLeftPaused is for a commit that may or may not have landed, when the session has
// gone to another host or hostd is stopping. Whoever next reads the record decides.
var errLeftPaused = errors.New("its VM was left paused")

// captureLast captures a session that is about to stop, and calls commit with
// the VM still paused, so that it does nothing that the snapshot lacks. On
// success the caller retires the execution. On failure it runs on, unless commit
// returned errLeftPaused.
func (m *Manager) captureLast(ctx context.Context, s *catalog.Session, commit func(captured) error) error {
	e := m.running(s.ID)
	if e == nil {
		return m.captureResting(ctx, s, commit)
	}
	h, err := m.hold(e)
	if err != nil {
		return err
	}
	h.hangUp()
	err = m.storeAndCommit(ctx, h, commit)
	if err != nil && !errors.Is(err, errLeftPaused) {
		m.release(h)
	}
	return err
}

func (m *Manager) storeAndCommit(ctx context.Context, h *hold, commit func(captured) error) error {
	err := m.pinned(ctx, func() error {
		c, err := m.store(ctx, h)
		if err != nil {
			return err
		}
		return commit(c)
	})
	if err != nil {
		h.e.machine.Unseal(h.e.ctx)
	}
	return err
}

func (m *Manager) captureResting(ctx context.Context, s *catalog.Session, commit func(captured) error) error {
	if err := m.settle(ctx, s); err != nil {
		return err
	}
	marks, err := m.Ledger.Marks(ctx, s)
	if err != nil {
		return err
	}
	return m.pinned(ctx, func() error { return commit(captured{snapshot: s.Snapshot, marks: marks}) })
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

// digest identifies a snapshot's content.
func digest(snapshot catalog.Snapshot) string {
	parts := snapshot.Memory.Digest() + " " + snapshot.Disk.Digest() + " " + snapshot.State.Digest()
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(parts)))
}

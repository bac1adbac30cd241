package lifecycle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// sealTimeout allows for writing out all of a large guest's memory.
const sealTimeout = 30 * time.Minute

// hold is an execution stopped at one instant. It ends with release, or with
// the execution.
type hold struct {
	e       *execution
	capture guest.Capture
	sealed  vmm.Sealed
	marks   catalog.Marks
	stages  *metrics.Stages
	since   time.Time
	pause   time.Duration // from the freeze to the thaw, once released
}

// captured is a session's state in the store.
type captured struct {
	snapshot                  catalog.Snapshot
	marks                     catalog.Marks
	changedBytes, storedBytes int64
	pause                     time.Duration
}

// hold takes a capture's first two steps. If it fails, the execution runs on.
// A step that has begun is not interrupted, so it takes no context.
func (m *Manager) hold(e *execution) (*hold, error) {
	waiting, cancel := context.WithTimeout(e.ctx, agentTimeout)
	defer cancel()
	if err := e.thawed.Acquire(waiting, wholly); err != nil {
		return nil, api.Errorf(api.CodeGuestFailed, "the guest's agent is not answering")
	}
	h := &hold{e: e, stages: metrics.Begin("capture"), capture: guest.Capture{ID: api.NewID("cap")}}
	if err := h.take(); err != nil {
		m.release(h)
		return nil, err
	}
	h.stages.Done("seal")
	failpoint.Hit(e.ctx, PointCaptureSealed)
	return h, nil
}

func (h *hold) take() (err error) {
	e := h.e
	ctx, cancel := context.WithTimeout(e.ctx, sealTimeout)
	defer cancel()
	if err := e.machine.Ready(ctx); err != nil {
		return err
	}
	if err := e.machine.Flush(); err != nil {
		return err
	}
	// 1. Let written answers settle, then freeze the workload.
	if e.port != nil {
		e.port.Settle(ctx)
		e.port.Freeze()
	}
	h.stages.Done("settle")
	h.since = time.Now()
	freezing, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	if err := e.agent.Freeze(freezing, h.capture); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	h.stages.Done("freeze")
	failpoint.Hit(ctx, PointCaptureFrozen)
	// 2. Pause, and seal the device state, the changed memory and the disk.
	if err := e.machine.Pause(ctx); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointCapturePaused)
	if h.sealed, err = e.machine.Seal(ctx); err != nil || e.port == nil {
		return err
	}
	// The marks are read during the pause because an answer that arrives after
	// it is not in this snapshot's memory.
	h.marks, err = e.port.Marks(ctx)
	return err
}

// release is step 3: resume and thaw. If the guest does not answer at once, it
// goes on trying, and until then no command starts and no capture begins.
func (m *Manager) release(h *hold) {
	e := h.e
	attempt := func() (bool, error) {
		// This runs even as the manager closes, so as not to leave a guest frozen.
		ctx, cancel := e.machine.WhileAlive(context.Background())
		defer cancel()
		err := e.thaw(ctx, h.capture)
		if err == nil {
			e.thawed.Release(wholly)
		}
		m.report("thaw a guest", e.id, err)
		return err == nil, nil
	}
	if done, _ := attempt(); !done {
		m.background(func() { _ = vmm.Poll(e.ctx, attempt) }) // it fails only when the execution has ended
	}
}

func (e *execution) thaw(ctx context.Context, capture guest.Capture) error {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	if err := e.machine.Resume(ctx); err != nil {
		return err
	}
	if err := e.agent.Thaw(ctx, capture); err != nil {
		return err
	}
	if e.port != nil {
		e.port.Thaw()
	}
	return nil
}

// store is step 4. The caller takes step 5, and commits the record.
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

// capture returns a session's present state, and leaves it running if it was.
func (m *Manager) capture(ctx context.Context, s *catalog.Session) (captured, error) {
	e := m.running(s.ID)
	if e == nil {
		return m.captureResting(ctx, s)
	}
	h, err := m.hold(e)
	if err != nil {
		return captured{}, err
	}
	m.release(h)
	h.pause = time.Since(h.since)
	h.stages.Done("thaw")
	return m.store(ctx, h)
}

// captureLast captures a session that is about to stop, and calls commit with
// the VM still paused, so that it does nothing that the snapshot lacks. On
// success the caller retires the execution. On failure it runs on.
func (m *Manager) captureLast(ctx context.Context, s *catalog.Session, commit func(captured) error) error {
	e := m.running(s.ID)
	if e == nil {
		c, err := m.captureResting(ctx, s)
		if err != nil {
			return err
		}
		return commit(c)
	}
	h, err := m.hold(e)
	if err != nil {
		return err
	}
	c, err := m.store(ctx, h)
	if err == nil {
		err = commit(c)
	}
	if err != nil {
		m.release(h)
	}
	return err
}

func (m *Manager) captureResting(ctx context.Context, s *catalog.Session) (captured, error) {
	if err := m.settle(ctx, s); err != nil {
		return captured{}, err
	}
	marks, err := m.Ledger.Marks(ctx, s)
	return captured{snapshot: s.Snapshot, marks: marks}, err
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

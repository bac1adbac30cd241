package lifecycle

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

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
// hangUp and the end of the execution.
type hold struct {
	e       *execution
	capture guest.Capture
	sealed  vmm.Sealed
	marks   catalog.Marks
	stages  *metrics.Stages
	since   time.Time
	pause   time.Duration // from the freeze to the thaw, once released

	// These are made before the freeze, and used again for the thaw unless they are nil.
	control vmm.Control
	agent   *guest.Line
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
		h.hangUp()
		m.release(h)
		return nil, err
	}
	h.stages.Done("seal")
	failpoint.Hit(e.ctx, PointCaptureSealed)
	return h, nil
}

func (h *hold) take() error {
	e := h.e
	ctx, cancel := context.WithTimeout(e.ctx, sealTimeout)
	defer cancel()
	if err := h.prepare(ctx); err != nil {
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
	if err := h.agent.Freeze(freezing, h.capture); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	h.stages.Done("freeze")
	failpoint.Hit(ctx, PointCaptureFrozen)
	// 2. Pause, and seal the device state, the changed memory and the disk.
	if err := h.control.Pause(ctx); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointCapturePaused)
	var group errgroup.Group
	group.Go(func() (err error) {
		h.sealed, err = e.machine.Seal(ctx, h.control)
		return err
	})
	// The marks are read during the pause because an answer that arrives after
	// it is not in this snapshot's memory.
	if e.port != nil {
		group.Go(func() (err error) {
			h.marks, err = e.port.Marks(ctx)
			return err
		})
	}
	return group.Wait()
}

// prepare does all that it can while the workload still runs.
func (h *hold) prepare(ctx context.Context) (err error) {
	machine := h.e.machine
	if err := machine.Ready(ctx); err != nil {
		return err
	}
	dialling, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	if h.agent, err = h.e.agent.Dial(dialling); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	if h.control, err = machine.Dial(ctx); err != nil {
		return err
	}
	if err := h.control.Prepare(ctx); err != nil {
		return err
	}
	return machine.Flush()
}

func (h *hold) hangUp() {
	if h.control != nil {
		h.control.Close()
	}
	if h.agent != nil {
		h.agent.Close()
	}
	h.control, h.agent = nil, nil
}

// release is step 3: resume and thaw. If the guest does not answer at once, it
// goes on trying, and until then no command starts and no capture begins.
func (m *Manager) release(h *hold) {
	e := h.e
	attempt := func(h *hold) bool {
		defer h.hangUp()
		// This runs even as the manager closes, so as not to leave a guest frozen.
		ctx, cancel := e.machine.WhileAlive(context.Background())
		defer cancel()
		err := h.thaw(ctx)
		h.pause = time.Since(h.since)
		m.report("thaw a guest", e.id, err)
		return err == nil
	}
	if attempt(h) {
		e.thawed.Release(wholly)
		return
	}
	again := &hold{e: e, capture: h.capture}
	m.background(func() {
		// It fails only when the execution has ended.
		if vmm.Poll(e.ctx, func() (bool, error) { return attempt(again), nil }) == nil {
			e.thawed.Release(wholly)
		}
	})
}

func (h *hold) thaw(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	if h.control == nil {
		if h.control, err = h.e.machine.Dial(ctx); err != nil {
			return err
		}
	}
	if err := h.control.Resume(ctx); err != nil {
		return err
	}
	if h.agent == nil {
		if h.agent, err = h.e.agent.Dial(ctx); err != nil {
			return err
		}
	}
	if err := h.agent.Thaw(ctx, h.capture); err != nil {
		return err
	}
	if h.e.port != nil {
		h.e.port.Thaw()
	}
	return nil
}

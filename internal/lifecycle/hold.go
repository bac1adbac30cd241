package lifecycle

import (
	"cmp"
	"context"
	"errors"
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
	if err := e.patiently(e.ctx, errGuestHung, func(ctx context.Context) error { return e.thawed.Acquire(ctx, wholly) }); err != nil {
		return nil, err
	}
	e.held.Store(true)
	e.holds.Add(1)
	h := &hold{e: e, stages: metrics.Begin("capture"), capture: guest.Capture{ID: api.NewID("cap")}}
	if err := h.take(); err != nil {
		h.hangUp()
		defer e.machine.Unseal(e.ctx) // one of its volumes may have been sealed
		if errors.Is(err, errGuestHung) || errors.Is(err, vmm.ErrHung) {
			m.releaseLater(h)
		} else {
			m.release(h)
		}
		return nil, err
	}
	h.stages.Done("seal")
	failpoint.Hit(e.ctx, PointCaptureSealed)
	return h, nil
}

// patiently makes a call that the guest or its VMM should answer at once. If
// they do not, it fails with hung. Any failure is a vmFault.
func (e *execution) patiently(ctx context.Context, hung error, call func(context.Context) error) error {
	limit := vmm.HangTimeout
	// Two of the watcher's looks have already taken that long.
	if e.silences.Load() >= 2 {
		limit /= 12
	}
	ctx, cancel := e.machine.Patient(ctx, limit, hung)
	defer cancel()
	if err := call(ctx); err != nil {
		return vmFault{cmp.Or(context.Cause(ctx), err)}
	}
	return nil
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
	if err := e.patiently(ctx, errGuestHung, func(ctx context.Context) error { return h.agent.Freeze(ctx, h.capture) }); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	h.stages.Done("freeze")
	failpoint.Hit(ctx, PointCaptureFrozen)
	// 2. Pause, and seal the device state, the changed memory and the disk.
	if err := e.patiently(ctx, vmm.ErrHung, h.control.Pause); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointCapturePaused)
	var group errgroup.Group
	group.Go(func() (err error) {
		if h.sealed, err = e.machine.Seal(ctx, h.control); err != nil {
			return vmFault{err}
		}
		return nil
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
func (h *hold) prepare(ctx context.Context) error {
	e := h.e
	if err := e.machine.Ready(ctx); err != nil {
		return err
	}
	if err := e.patiently(ctx, errGuestHung, func(ctx context.Context) (err error) {
		h.agent, err = e.agent.Dial(ctx)
		return err
	}); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	if err := e.patiently(ctx, vmm.ErrHung, func(ctx context.Context) error {
		control, err := e.machine.Dial(ctx)
		if err != nil {
			return err
		}
		h.control = control
		return control.Prepare(ctx)
	}); err != nil {
		return err
	}
	return vmm.Await(ctx, e.machine.Flush)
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

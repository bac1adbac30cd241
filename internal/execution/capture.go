package execution

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// sealTimeout allows for writing out all of a large guest's memory.
const sealTimeout = 30 * time.Minute

// capture implements Capture.
type capture struct {
	vm     *VM
	id     guest.Capture
	sealed vmm.Sealed
	marks  json.RawMessage
	stages *metrics.Stages
	since  time.Time
	pause  time.Duration // from the freeze to the thaw, and handOver, once resumed
	// handOver is how long the VM was paused before the freeze, if it was.
	handOver time.Duration
	// setsClock is for a pause that may have been long.
	setsClock bool

	// These are made before the freeze, and used again for the thaw unless they are nil.
	control vmm.Control
	agent   *guest.Line
}

func newCapture(v *VM) *capture { return &capture{vm: v, id: guest.Capture{ID: api.NewID("cap")}} }

// Pause implements Execution. It takes a capture's first two steps.
func (v *VM) Pause() (Capture, error) {
	if err := v.awaitTurn(); err != nil {
		return nil, err
	}
	v.paused.Store(true)
	v.pauses.Add(1)
	c := newCapture(v)
	c.stages = metrics.Begin("capture")
	if err := c.take(); err != nil {
		c.hangUp()
		defer c.Abandon() // one of its volumes may have been sealed
		if IsHang(err) {
			c.resumeLater()
		} else {
			c.resume()
		}
		return nil, err
	}
	c.stages.Done("seal")
	failpoint.Hit(v.ctx, PointCaptureSealed)
	return c, nil
}

// patiently makes a call that the guest or its VMM should answer at once. If
// they do not, it fails with hung. Any failure is a vmFault.
func (v *VM) patiently(ctx context.Context, hung error, call func(context.Context) error) error {
	limit := vmm.HangTimeout
	// Two of the watcher's looks have already taken that long.
	if v.silences.Load() >= 2 {
		limit /= 12
	}
	ctx, cancel := v.machine.Patient(ctx, limit, hung)
	defer cancel()
	if err := call(ctx); err != nil {
		return vmFault{cmp.Or(context.Cause(ctx), err)}
	}
	return nil
}

func (c *capture) take() error {
	v := c.vm
	ctx, cancel := context.WithTimeout(v.ctx, sealTimeout)
	defer cancel()
	if err := c.prepare(ctx); err != nil {
		return err
	}
	// 1. Let written answers settle, then freeze the workload.
	if v.port != nil {
		v.port.Settle(ctx)
		v.port.Freeze()
	}
	c.stages.Done("settle")
	c.since = time.Now()
	if err := v.patiently(ctx, errGuestHung, func(ctx context.Context) error { return c.agent.Freeze(ctx, c.id) }); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	c.stages.Done("freeze")
	failpoint.Hit(ctx, PointCaptureFrozen)
	// 2. Pause, and seal the device state, the changed memory and the disk.
	if err := v.patiently(ctx, vmm.ErrHung, c.control.Pause); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointCapturePaused)
	var group errgroup.Group
	group.Go(func() (err error) {
		if c.sealed, err = v.machine.Seal(ctx, c.control); err != nil {
			return vmFault{err}
		}
		return nil
	})
	// The marks are read during the pause because an answer that arrives after
	// it is not in this snapshot's memory.
	if v.port != nil {
		group.Go(func() (err error) {
			c.marks, err = v.port.Marks(ctx)
			return err
		})
	}
	return group.Wait()
}

// prepare does all that it can while the workload still runs.
func (c *capture) prepare(ctx context.Context) error {
	v := c.vm
	if err := v.machine.Ready(ctx); err != nil {
		return err
	}
	if err := v.patiently(ctx, errGuestHung, func(ctx context.Context) (err error) {
		c.agent, err = v.Agent.Dial(ctx)
		return err
	}); err != nil {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	if err := c.discardFree(ctx); err != nil {
		return err
	}
	return c.prepareVMM(ctx)
}

func (c *capture) prepareVMM(ctx context.Context) error {
	v := c.vm
	if err := v.patiently(ctx, vmm.ErrHung, func(ctx context.Context) error {
		control, err := v.machine.Dial(ctx)
		if err != nil {
			return err
		}
		c.control = control
		return control.Prepare(ctx)
	}); err != nil {
		return err
	}
	return vmm.Await(ctx, v.machine.Flush)
}

func (c *capture) hangUp() {
	if c.control != nil {
		c.control.Close()
	}
	if c.agent != nil {
		c.agent.Close()
	}
	c.control, c.agent = nil, nil
}

// Store is step 4. The caller takes step 5, which commits the record.
func (c *capture) Store(ctx context.Context) (snapshot.Captured, error) {
	c.hangUp()
	stored, err := c.vm.machine.Commit(ctx, c.sealed)
	if err != nil {
		return snapshot.Captured{}, err
	}
	c.stages.Done("store")
	c.stages.Trace(ctx)
	failpoint.Hit(ctx, PointCaptureStored)
	captured := c.describe(stored.Images, stored.Platform)
	captured.ChangedBytes, captured.StoredBytes = stored.ChangedBytes, stored.StoredBytes
	return captured, nil
}

func (c *capture) describe(images snapshot.Images, platform snapshot.Platform) snapshot.Captured {
	s := c.vm.from
	s.Images, s.Platform, s.CA, s.WorkingSetIsOwn = images, platform, c.vm.host.Offers.CA, false
	s.AwaitReady = false
	api.Set(&s.WorkingSet, c.vm.learned.Load())
	return snapshot.Captured{Snapshot: s, Marks: c.marks, Pause: c.pause}
}

func (c *capture) Unstored(ctx context.Context) (snapshot.Images, int64, error) {
	return c.vm.machine.Uncommitted(ctx)
}

func (c *capture) Abandon() {
	c.hangUp()
	c.vm.machine.Unseal(c.vm.ctx)
}

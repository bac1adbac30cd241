package execution

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var errSlowSearch = errors.New("the search for what is free took too long, so all of it is stored")

// discardFree keeps what the guest has freed out of the capture, if that is much.
// A search that fails only makes the snapshot larger, and so does not fail the capture.
func (c *capture) discardFree(ctx context.Context) error {
	v := c.vm
	var freed guest.Medium
	err := v.patiently(ctx, errGuestHung, func(ctx context.Context) (err error) {
		freed, err = v.Agent.Freed(ctx)
		return err
	})
	if IsHang(err) {
		return fmt.Errorf("freeze the workload: %w", err)
	}
	if freed&guest.Disk != 0 {
		c.discard(ctx, guest.Disk)
	}
	if freed&guest.Memory != 0 {
		if err := c.handOverMemory(ctx); err != nil {
			return err
		}
		// This is not given up on as a search is, since it must not overlap the next flush.
		if err := vmm.Await(ctx, v.machine.Flush); err != nil {
			return err
		}
		c.discard(ctx, guest.Memory)
	}
	c.stages.Done("discard")
	return nil
}

func (c *capture) discard(ctx context.Context, medium guest.Medium) {
	v := c.vm
	ctx, cancel := context.WithTimeoutCause(ctx, 5*vmm.HangTimeout, errSlowSearch)
	defer cancel()
	err := v.machine.Discard(ctx, medium, func(within []guest.Extent) (guest.Free, error) {
		ctx, cancel := v.machine.Patient(ctx, vmm.HangTimeout, errSlowSearch)
		defer cancel()
		return v.Agent.Free(ctx, medium, within)
	})
	if v.ctx.Err() == nil {
		v.host.Tasks.Report("leave what is free out of a capture", v.id, err)
	}
}

// handOverMemory moves the longest part of the capture's pause ahead of the search,
// since the VMM would otherwise write the freed pages over their zeros.
// If it fails, the VM may be left paused.
func (c *capture) handOverMemory(ctx context.Context) error {
	v := c.vm
	if !v.machine.HoldsChanges() {
		return nil
	}
	if err := c.prepareVMM(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := v.patiently(ctx, vmm.ErrHung, c.control.Pause); err != nil {
		return err
	}
	if err := v.machine.HandOver(ctx, c.control); err != nil {
		return vmFault{err}
	}
	if err := v.patiently(ctx, vmm.ErrHung, c.control.Resume); err != nil {
		return err
	}
	c.handOver = time.Since(began)
	c.control.Close()
	c.control = nil
	return nil
}

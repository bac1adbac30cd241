package execution

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// errFenced is no vmFault, so nothing is stopped by force for it.
var errFenced = api.Errorf(api.CodeUnavailable, "its VM is paused until its host is in touch with etcd again: try again")

// Fence implements Execution. It takes its turn as a capture does, so it waits for one that is under way.
func (v *VM) Fence(ctx context.Context) {
	v.fenced.Store(true)
	defer v.fenced.Store(false)
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	if v.thawed.Acquire(ctx, wholly) != nil {
		return
	}
	v.paused.Store(true)
	v.pauses.Add(1)
	v.port.Freeze()
	if err := v.pauseVMM(); v.ctx.Err() == nil {
		v.host.Tasks.Report("pause a fenced VM", v.id, err) // it can send nothing all the same
	}
	<-ctx.Done()
	// If hostd is stopping, the next one decides whether it may run.
	if v.ctx.Err() == nil {
		v.activity.Observe(time.Now()) // it had no chance to work
		c := newCapture(v)
		c.setsClock = true
		c.resume()
	}
}

func (v *VM) pauseVMM() error {
	return v.patiently(v.ctx, vmm.ErrHung, func(ctx context.Context) error {
		control, err := v.machine.Dial(ctx)
		if err != nil {
			return err
		}
		defer control.Close()
		return control.Pause(ctx)
	})
}

// awaitTurn takes all of thawed, for a capture.
func (v *VM) awaitTurn() error {
	if v.fenced.Load() {
		return errFenced
	}
	err := v.patiently(v.ctx, errGuestHung, func(ctx context.Context) error { return v.thawed.Acquire(ctx, wholly) })
	if err != nil && v.fenced.Load() {
		return errFenced
	}
	return err
}

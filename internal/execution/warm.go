package execution

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var (
	// ErrSpoiled is for a waiting VM that failed as it was launched. An ordinary restore may still work.
	ErrSpoiled = errors.New("a VM from a pool could not be used")
	// ErrGaveWay ends a waiting VM whose room was needed.
	ErrGaveWay = errors.New("it gave way to a session")
)

// Warm is a Slot whose snapshot has been restored. Its workload is still frozen, its
// VM is paused, and it has no identity and no gateway.
type Warm struct {
	slot *slot
	// machine is the slot's, which a release takes from that.
	machine *vmm.Machine
	ctx     context.Context
	end     context.CancelCauseFunc
	// These are connected ahead, for the launch.
	control vmm.Control
	line    *guest.Line
}

// RoomToWait returns how many more VMs of a snapshot could wait here, up to most.
func (h *Host) RoomToWait(s snapshot.Snapshot, most int) int {
	if h.CanRun("it", s) != nil {
		return 0
	}
	return h.Machines.RoomToWait(shapeOf(s), most)
}

// Warm restores a live snapshot as far as can be done for no session. The caller must
// launch or release the result. It holds one of the host's turns to restore meanwhile.
func (h *Host) Warm(ctx context.Context, s snapshot.Snapshot) (*Warm, error) {
	if err := h.restores.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer h.restores.Release(1)
	w := &Warm{slot: h.newSlot()}
	w.ctx, w.end = context.WithCancelCause(ctx)
	// Reading ahead goes on for as long as the context lasts, so that has no deadline.
	limit := time.AfterFunc(startTimeout, func() { w.end(fmt.Errorf("%s passed", startTimeout)) })
	defer limit.Stop()
	if err := w.restore(s); err != nil {
		if w.ctx.Err() != nil {
			err = context.Cause(w.ctx)
		}
		w.Release()
		return nil, err
	}
	return w, nil
}

func (w *Warm) restore(s snapshot.Snapshot) (err error) {
	if err := w.slot.load(w.ctx, Launch{Snapshot: s}, func() { w.end(ErrGaveWay) }); err != nil {
		return err
	}
	machine := w.slot.machine
	w.machine = machine
	alive, _ := machine.WhileAlive(w.ctx) // end releases it
	context.AfterFunc(alive, func() { w.end(context.Cause(alive)) })
	w.slot.host.waiting.Store(w, nil)
	if w.line, err = guest.NewClient(w.slot.namespace.Dial).Rehearse(w.ctx); err != nil {
		return machine.Explain(w.ctx, err)
	}
	if w.control, err = machine.Dial(w.ctx); err != nil {
		return err
	}
	return w.control.Pause(w.ctx)
}

// ID implements Slot.
func (w *Warm) ID() string { return w.slot.id }

// Context ends once the VM waits no more, or should not: its cause says why.
func (w *Warm) Context() context.Context { return w.ctx }

// End ends Context. It leaves the release to the VM's holder.
func (w *Warm) End(cause error) { w.end(cause) }

// Claim reports whether the VM is fit to launch. If so, it no longer gives way.
func (w *Warm) Claim(ctx context.Context) bool {
	w.checkPager(ctx)
	return w.ctx.Err() == nil && w.machine.Claim()
}

func (w *Warm) checkPager(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, vmm.HangTimeout/6)
	defer cancel()
	if alive, err := w.machine.Alive(ctx); err != nil || !alive {
		w.end(errPagerDied)
	}
}

// Launch implements Slot, after Claim. If the fault is the VM's, its error wraps ErrSpoiled.
func (w *Warm) Launch(ctx context.Context, l Launch) (Execution, error) {
	defer w.hangUp()
	failpoint.Hit(ctx, PointRestoreLoaded)
	h := w.slot.host
	v := h.newVM(w.slot.id, l.Snapshot, w.slot.namespace, w.slot.machine)
	v.stages = l.Stages
	ctx, cancel := context.WithTimeoutCause(ctx, vmm.HangTimeout/2, errGuestHung)
	defer cancel()
	if err := v.greet(ctx, l, w.handshake); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSpoiled, Discard(h.Tasks.Context(), v, err))
	}
	l.Stages.Done("handshake")
	return v, nil
}

func (w *Warm) handshake(ctx context.Context, who api.Identity, caCert []byte) error {
	if err := w.control.Resume(ctx); err != nil {
		return err
	}
	return w.line.Handshake(ctx, who, caCert)
}

// Release implements Slot.
func (w *Warm) Release() {
	w.hangUp()
	if w.slot.machine != nil {
		w.slot.machine.Halt()
	}
	if w.slot.namespace != nil {
		_ = w.slot.namespace.Destroy() // at worst it lingers for a few minutes, unseen
	}
	w.slot.Release()
}

func (w *Warm) hangUp() {
	w.slot.host.waiting.Delete(w)
	w.end(nil)
	if w.control != nil {
		w.control.Close()
	}
	if w.line != nil {
		w.line.Close()
	}
}

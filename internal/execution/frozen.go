package execution

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

var errLookedAt = errors.New("its snapshot has been looked at")

// Frozen is a VM in which only the guest agent runs. It has no identity and no
// gateway, and counts towards the host's limits. No record names it, so the next hostd removes one that is left.
type Frozen struct{ vm *VM }

// StartFrozen restores a snapshot with no handshake, so its workload never thaws. One
// that is only a disk is booted, and its workload never starts. The caller must Close the result.
func (h *Host) StartFrozen(ctx context.Context, s snapshot.Snapshot) (*Frozen, error) {
	if err := h.CanRun("its snapshot", s); err != nil {
		return nil, err
	}
	turns := h.restores
	if !s.Live() {
		turns = h.boots
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer turns.Release(1)
	slot := h.newSlot()
	if err := slot.load(ctx, Launch{Snapshot: s}, nil); err != nil {
		slot.Release()
		return nil, err
	}
	f := &Frozen{h.newVM(slot.id, s, slot.namespace, slot.machine)}
	if s.Live() {
		return f, nil
	}
	if err := f.WithAgent(ctx, func(ctx context.Context, agent *guest.Client) error { return agent.AwaitBoot(ctx) }); err != nil {
		return nil, Discard(h.Tasks.Context(), f.vm, err)
	}
	return f, nil
}

// WithAgent makes a call on the guest agent, which ends if the VM does.
func (f *Frozen) WithAgent(ctx context.Context, call func(context.Context, *guest.Client) error) error {
	return f.vm.WithAgent(ctx, call)
}

// Close leaves nothing of the VM.
func (f *Frozen) Close() { Stop(f.vm, errLookedAt) }

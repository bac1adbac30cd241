package execution

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// startTimeout is generous, as it must hold under emulation on a busy host.
const startTimeout = 5 * time.Minute

// Launch describes how to start an execution.
type Launch struct {
	Snapshot snapshot.Snapshot
	// Hold, if set, names the held capture that stands in for the snapshot's images.
	Hold string
	// Identity is given the execution's ID.
	Identity api.Identity
	// Attach is called before the workload runs. It is nil for a template's build.
	Attach Attach
	Stages *metrics.Stages
	// Format fills a blank disk, and FormatTime is how much longer the start may take for that.
	Format     func(ctx context.Context, disk string) error
	FormatTime time.Duration
}

// Boot launches a VM for a template's build, which takes no spare.
func (h *Host) Boot(ctx context.Context, l Launch) (*VM, error) { return h.newSlot().launch(ctx, l) }

func (s *slot) Launch(ctx context.Context, l Launch) (Execution, error) {
	v, err := s.launch(ctx, l)
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (s *slot) launch(ctx context.Context, l Launch) (*VM, error) {
	h, turns := s.host, s.host.restores
	if !l.Snapshot.Live() {
		turns = h.boots
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		s.Release()
		return nil, context.Cause(ctx)
	}
	endTurn := sync.OnceFunc(func() { turns.Release(1) })
	defer endTurn()
	if l.Snapshot.Live() {
		// A guest that stalls its handshake must not keep its neighbours from starting.
		defer time.AfterFunc(vmm.HangTimeout/2, endTurn).Stop()
	}
	l.Stages.Done("queue")
	limit := startTimeout + l.FormatTime
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s passed", limit))
	defer cancel()

	if err := s.load(ctx, l, nil); err != nil {
		s.Release()
		return nil, err
	}
	failpoint.Hit(ctx, PointRestoreLoaded)
	v := h.newVM(s.id, l.Snapshot, s.namespace, s.machine)
	v.stages = l.Stages
	if err := v.greet(ctx, l, v.Agent.Handshake); err != nil {
		return nil, Discard(h.Tasks.Context(), v, err)
	}
	l.Stages.Done("handshake")
	return v, nil
}

// load prepares the slot first, so that a VMM can be starting while the snapshot is looked up.
func (s *slot) load(ctx context.Context, l Launch, giveWay func()) error {
	s.suit(ctx, l.Snapshot)
	if err := s.prepare(ctx); err != nil {
		return err
	}
	l.Stages.Done("prepare")
	s.host.awaitNewPager(ctx)
	spec, err := s.host.machineSpec(ctx, l)
	if err != nil {
		return err
	}
	spec.GiveWay = giveWay
	s.machine.UseHold(l.Hold)
	if err := s.machine.Start(ctx, spec); err != nil {
		return guestFailed(err)
	}
	l.Stages.Done("load")
	return nil
}

func (h *Host) machineSpec(ctx context.Context, l Launch) (vmm.Spec, error) {
	spec := vmm.Spec{Images: l.Snapshot.Images, Taken: l.Snapshot.Platform, Shape: shapeOf(l.Snapshot)}
	if l.Snapshot.Live() {
		spec.Prefetch, spec.ReadAhead = h.workingSet(ctx, l.Snapshot), l.Snapshot.WorkingSetIsOwn
		return spec, nil
	}
	agent, err := h.BootFiles()
	spec.Kernel = h.Kernel.Path
	spec.Initramfs = func(w io.Writer) error { return image.Initramfs(w, h.Kernel, agent) }
	spec.Format = func(ctx context.Context, disk string) error {
		if l.Format != nil {
			if err := l.Format(ctx, disk); err != nil {
				return err
			}
		}
		// Every boot does this, since it is this host's kernel that boots.
		return h.Kernel.InstallModules(ctx, disk)
	}
	return spec, err
}

// BootFiles checks the kernel, and returns the guest agent's path.
func (h *Host) BootFiles() (string, error) {
	agent, err := h.Agent()
	if err := errors.Join(h.Kernel.Check(), err); err != nil {
		return "", api.Errorf(api.CodeHostNotReady, "%v", err)
	}
	return agent, nil
}

func (v *VM) greet(ctx context.Context, l Launch, handshake func(context.Context, api.Identity, []byte) error) (err error) {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	if l.Attach != nil {
		if v.port, err = v.Attach(l.Attach); err != nil {
			return err
		}
	}
	l.Identity.ExecutionID = v.id
	if l.Snapshot.Live() {
		return handshake(ctx, l.Identity, nil)
	}
	if err := v.Agent.AwaitBoot(ctx); err != nil {
		return fmt.Errorf("the guest did not boot with %d MiB of memory: %w", l.Snapshot.MemoryMiB(), err)
	}
	return handshake(ctx, l.Identity, v.host.CACert)
}

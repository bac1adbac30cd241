package sessiontest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Machine is the VMs of one host. They outlive its hostd, as real ones do.
type Machine struct {
	// Stalled keeps fenced guests running, as under a hostd that has been stopped by a signal.
	Stalled atomic.Bool
	// StoreIsDown fails each capture, and Full each placement.
	StoreIsDown, Full atomic.Bool

	mu  sync.Mutex
	vms map[string]*model // by execution ID
}

// VM is what a test can see of an execution, or of what is left of one.
type VM struct {
	ID                     string
	Exited, Paused, Fenced bool
}

// model stands in for a VM. All that its guest does is count the commands that
// it has run, on its disk. A snapshot's disk has that count as its size.
type model struct {
	VM
	sessionID string
	count     int64
	// handle is the present hostd's hold on it, if any.
	handle *handle
}

// CountOf returns the number of commands that a snapshot's guest had run.
func CountOf(s snapshot.Snapshot) int64 { return s.Disk.Size }

// VMs returns all that the machine has.
func (m *Machine) VMs() (all []VM) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, vm := range m.vms {
		all = append(all, vm.VM)
	}
	return all
}

// Kill makes a VM exit, if it is there.
func (m *Machine) Kill(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if vm := m.vms[id]; vm != nil {
		vm.Exited = true
		if vm.handle != nil {
			vm.handle.Interrupt(vmm.ErrExited)
		}
	}
}

// Rest has each VM that has a time-out reach it, as if nothing had used it for that long.
func (m *Machine) Rest() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, vm := range m.vms {
		if h := vm.handle; h != nil && h.changed != nil && h.activity.Observe(time.Time{}) {
			h.changed()
		}
	}
}

var errKilled = errors.New("this hostd has been killed")

// runner implements execution.Runner and placement.Room, for one hostd.
type runner struct {
	*Machine
	ctx context.Context
	// killed leaves the hostd no way to touch a VM.
	killed *atomic.Bool
	// connected is true if guests have real gateways.
	connected bool
}

// with calls do on a VM, which is nil if the machine has none with that ID.
func (r runner) with(id string, do func(*model) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.killed.Load() {
		return errKilled
	}
	return do(r.vms[id])
}

func (runner) CanRun(string, snapshot.Snapshot) error            { return nil }
func (runner) Cached(context.Context, snapshot.Snapshot) float64 { return 0 }
func (runner) AwaitPager(context.Context)                        {}
func (r runner) Reserve() execution.Slot                         { return slot{r, api.NewID("exe")} }
func (r runner) Find(id string) (execution.Remains, error)       { return remains{r, id}, nil }

func (r runner) Admit(snapshot.Snapshot) error {
	if r.Full.Load() {
		return api.Errorf(api.CodeNoCapacity, "it is full")
	}
	return nil
}

func (r runner) FreeMiB() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return -int64(len(r.vms))
}

func (r runner) List(context.Context) (ids []string, _ error) {
	for _, vm := range r.VMs() {
		ids = append(ids, vm.ID)
	}
	return ids, nil
}

func (r runner) Adopt(_ context.Context, id string, from snapshot.Snapshot, attach execution.Attach) (execution.Execution, error) {
	var h *handle
	err := r.with(id, func(vm *model) error {
		if vm == nil || vm.Exited {
			return vmm.ErrExited
		}
		vm.Paused, vm.Fenced = false, false
		h = r.grasp(vm, from)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h, h.connect(attach)
}

type slot struct {
	runner
	id string
}

func (s slot) ID() string { return s.id }
func (slot) Release()     {}

func (s slot) Launch(_ context.Context, l execution.Launch) (execution.Execution, error) {
	var h *handle
	err := s.with(s.id, func(*model) error {
		s.vms[s.id] = &model{VM: VM{ID: s.id}, sessionID: l.Identity.SessionID, count: CountOf(l.Snapshot)}
		h = s.grasp(s.vms[s.id], l.Snapshot)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := h.connect(l.Attach); err != nil {
		execution.Stop(h, err)
		return nil, err
	}
	return h, nil
}

type remains struct {
	runner runner
	id     string
}

func (remains) Explain(_ context.Context, err error) error { return err }
func (remains) ConsolePath() string                        { return "" }

func (r remains) Salvage(_ context.Context, base store.Image) (store.Image, error) {
	err := r.runner.with(r.id, func(vm *model) error {
		if vm != nil {
			vm.Exited, base = true, store.Zero(vm.count)
		}
		return nil
	})
	return base, err
}

func (r remains) Remove() {
	_ = r.runner.with(r.id, func(*model) error { // a hostd that has been killed removes nothing
		delete(r.runner.vms, r.id)
		return nil
	})
}

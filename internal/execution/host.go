package execution

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Config is what a Host works with.
type Config struct {
	Machines *vmm.Host
	// Kernel and Agent are needed only to boot, so a host without them can still restore.
	Kernel image.Kernel
	Agent  func() (path string, err error)
	// CACert is the gateway's certificate, which guests are made to trust.
	CACert []byte
	Tasks  *tasks.Group
}

// Host implements Runner with real VMs. It is safe for concurrent use.
type Host struct {
	Config
	// Offers is what snapshots are checked against.
	Offers snapshot.Host

	pagerHung atomic.Bool
	// These bound the VMs that start at once. Beyond one for each core, all of
	// them only finish later. A boot can take minutes, so no restore waits for one.
	restores, boots *semaphore.Weighted
	// spares has no buffer: each keepSpare waits to send its own.
	spares chan *slot
	// serving has each *VM that serves as a key.
	serving sync.Map
	// waiting has each *Warm as a key, until it is launched or released.
	waiting sync.Map
}

// NewHost fails if the data directory has VMs that its driver cannot adopt.
func NewHost(config Config) (*Host, error) {
	memory, err := vmm.HostMemory()
	driver, atOnce := config.Machines.Driver, int64(max(2, runtime.NumCPU()))
	return &Host{
		Config: config,
		Offers: snapshot.Host{
			Platform: driver.Platform(), Kept: driver.Kept(), MemoryBytes: memory, CA: fmt.Sprintf("%x", sha256.Sum256(config.CACert)),
		},
		restores: semaphore.NewWeighted(atOnce), boots: semaphore.NewWeighted(atOnce), spares: make(chan *slot),
	}, errors.Join(err, config.Machines.CheckDriver())
}

// CanRun names any mismatch between a snapshot and this host.
func (h *Host) CanRun(what string, s snapshot.Snapshot) error { return h.Offers.CanRun(what, s) }

// Admit fails if the host has no room for a snapshot now. It reserves nothing.
func (h *Host) Admit(s snapshot.Snapshot) error { return h.Machines.Admit(shapeOf(s)) }

// Cached is the share of a snapshot's memory that the host need not fetch.
func (h *Host) Cached(ctx context.Context, s snapshot.Snapshot) float64 {
	return h.Machines.Store.Cached(ctx, s.Memory)
}

// FreeMiB is the memory that no guest has been promised.
func (h *Host) FreeMiB() int64 {
	load := h.Machines.Load()
	return cmp.Or(load.MaxMemoryMiB, h.Offers.MemoryBytes>>20) - load.MemoryMiB
}

func shapeOf(s snapshot.Snapshot) vmm.Shape {
	return vmm.Shape{VCPUs: s.VCPUs, MemoryMiB: s.MemoryMiB()}
}

// List implements Runner.
func (h *Host) List(ctx context.Context) ([]string, error) { return h.Machines.List(ctx) }

// Find implements Runner.
func (h *Host) Find(id string) (Remains, error) {
	machine, err := h.Machines.Find(id)
	return remains{h, id, machine}, err
}

// Adopt implements Runner.
func (h *Host) Adopt(ctx context.Context, id string, from snapshot.Snapshot, attach Attach) (Execution, error) {
	machine, err := h.Machines.Find(id)
	if err != nil {
		return nil, err
	}
	alive, err := machine.Alive(ctx)
	if err != nil {
		return nil, err
	}
	if !alive {
		return nil, fmt.Errorf("%w while hostd was not running", vmm.ErrExited)
	}
	namespace, err := network.Of(machine.PID())
	if err != nil {
		return nil, vmm.ErrExited // it exited just now
	}
	v := h.newVM(id, from, namespace, machine)
	if v.port, err = v.Attach(attach); err != nil {
		return nil, err
	}
	// A capture may have been cut short, so end one in any case.
	v.thawed.TryAcquire(wholly)
	v.port.Freeze()
	h.Tasks.Go(newCapture(v).resume)
	return v, nil
}

package vmm

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Limits is what a host takes on. A field of 0 sets no limit.
type Limits struct {
	// MemoryMiB bounds the sum of the running guests' memory.
	MemoryMiB int64 `json:"memory_mib"`
	VMs       int   `json:"vms"`
	// VCPUs bounds each guest's processors.
	VCPUs int `json:"vcpus"`
	// FreeMiB is the free space below which the data directory takes no new VM.
	FreeMiB int64 `json:"free_mib"`
}

// DefaultLimits suit this machine. Guests may be promised twice its memory,
// since they load only the pages that they touch, and forks share those.
func DefaultLimits() Limits {
	memory, _ := HostMemory() // sysinfo fails only on a bad address
	return Limits{MemoryMiB: 2 * (memory >> 20), VMs: 1000, VCPUs: max(2, runtime.NumCPU()), FreeMiB: 256}
}

// Load is what a host has taken on, with its limits, where 0 means none.
type Load struct {
	VMs, MaxVMs             int
	MemoryMiB, MaxMemoryMiB int64
}

// tenants are the machines that are starting or running.
type tenants struct {
	mu   sync.Mutex
	byID map[string]tenant
}

type tenant struct {
	memoryMiB int64
	exited    <-chan struct{} // nil while it starts
	// giveWay is set while it only waits in a pool, and evicted once that has been called.
	giveWay func()
	evicted bool
}

// Load counts the machines that are starting, or that run and have been found. It
// leaves out those that wait in pools, since they give way.
func (h *Host) Load() Load {
	h.tenants.mu.Lock()
	defer h.tenants.mu.Unlock()
	return h.load()
}

// Admit fails with api.CodeNoCapacity if Start would now refuse a machine of
// this shape. It reserves nothing.
func (h *Host) Admit(shape Shape) error {
	if err := h.checkSpace(); err != nil {
		return err
	}
	return h.Limits.check(h.Load(), shape)
}

// reserve is Admit, and holds the room until release.
func (h *Host) reserve(id string, shape Shape) error {
	if err := h.checkSpace(); err != nil {
		return err
	}
	h.tenants.mu.Lock()
	defer h.tenants.mu.Unlock()
	err := h.Limits.check(h.load(), shape)
	if err == nil {
		h.makeWay(shape)
		h.tenants.put(id, tenant{memoryMiB: shape.MemoryMiB})
	}
	return err
}

// occupy counts a machine for as long as its VMM runs.
func (h *Host) occupy(id string, memoryMiB int64, vmm *process) {
	h.tenants.mu.Lock()
	defer h.tenants.mu.Unlock()
	t := h.tenants.byID[id]
	t.memoryMiB, t.exited = memoryMiB, vmm.exited
	h.tenants.put(id, t)
}

func (h *Host) release(id string) {
	h.tenants.mu.Lock()
	defer h.tenants.mu.Unlock()
	delete(h.tenants.byID, id)
}

func (t *tenants) put(id string, entry tenant) {
	if t.byID == nil {
		t.byID = map[string]tenant{}
	}
	t.byID[id] = entry
}

func (h *Host) load() Load { return h.loadOf(func(t tenant) bool { return t.giveWay == nil }) }

func (h *Host) loadOf(counts func(tenant) bool) Load {
	load := Load{MaxVMs: h.Limits.VMs, MaxMemoryMiB: h.Limits.MemoryMiB}
	for _, t := range h.tenants.byID {
		select {
		case <-t.exited:
		default:
			if counts(t) {
				load.VMs++
				load.MemoryMiB += t.memoryMiB
			}
		}
	}
	return load
}

func (l Limits) check(load Load, shape Shape) error {
	switch {
	case l.VCPUs > 0 && shape.VCPUs > l.VCPUs:
		return api.Errorf(api.CodeNoCapacity, "the VM needs %d vCPUs, and this host allows one VM %d: lower vcpus, or raise hostd's --max-vcpus",
			shape.VCPUs, l.VCPUs)
	case l.MemoryMiB > 0 && shape.MemoryMiB > l.MemoryMiB:
		return api.Errorf(api.CodeNoCapacity, "the VM needs %d MiB of memory, and this host allows %d MiB for all its VMs: lower memory_mib, or raise hostd's --max-memory-mib",
			shape.MemoryMiB, l.MemoryMiB)
	case l.VMs > 0 && load.VMs >= l.VMs:
		return api.Errorf(api.CodeNoCapacity, "this host runs %d of the %d VMs that it allows: suspend or delete a session, or raise hostd's --max-vms",
			load.VMs, l.VMs)
	case l.MemoryMiB > 0 && load.MemoryMiB+shape.MemoryMiB > l.MemoryMiB:
		return api.Errorf(api.CodeNoCapacity, "the VM needs %d MiB of memory, and running VMs have %d of the %d MiB that this host allows: suspend or delete a session, or raise hostd's --max-memory-mib",
			shape.MemoryMiB, load.MemoryMiB, l.MemoryMiB)
	}
	return nil
}

func (h *Host) checkSpace() error {
	if h.Limits.FreeMiB == 0 {
		return nil
	}
	dataDir := filepath.Dir(h.Dir)
	var stat unix.Statfs_t
	if err := unix.Statfs(dataDir, &stat); err != nil {
		return fmt.Errorf("measure the free space in %s: %w", dataDir, err)
	}
	if free := int64(stat.Bavail) * stat.Bsize >> 20; free < h.Limits.FreeMiB {
		return api.Errorf(api.CodeNoCapacity, "%s has %d MiB of space left, and this host starts no VM below %d MiB: free some space, as `cairn gc` may, or lower hostd's --min-free-mib",
			dataDir, free, h.Limits.FreeMiB)
	}
	return nil
}

package vmm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Host starts and finds the machines of one data directory.
type Host struct {
	Driver Driver
	Pager  *pager.Client
	Store  *store.Store
	// Dir holds the jails, and lies in the data directory.
	Dir    string
	Limits Limits
	// FirstUID begins the VMMs' range of users. 0 means DefaultFirstUID.
	FirstUID int

	tenants tenants
}

// WorkingSet is what a restore reads first, in order.
type WorkingSet struct {
	Memory []pager.Range `json:"memory,omitempty"`
	Disk   []pager.Range `json:"disk,omitempty"`
}

// Spec describes the guest to start.
type Spec struct {
	Images snapshot.Images
	// Taken is the platform of images that are live.
	Taken    snapshot.Platform
	Prefetch WorkingSet
	// ReadAhead takes Prefetch's memory all the way into the kernel's cache. The
	// machine's Stats then count all of it as touched, so it teaches nothing.
	ReadAhead bool
	Shape     Shape
	// GiveWay is set for a machine that only waits in a pool. It is called, and must not
	// block, if another needs the room before Claim. The caller must then remove the machine.
	GiveWay func()

	// These are for images that are not live. Format may be nil.
	Kernel    string
	Initramfs func(io.Writer) error
	Format    func(ctx context.Context, disk string) error
}

// Find returns the machine of an execution that an earlier hostd started. Its
// VMM may have exited since.
func (h *Host) Find(id string) (m *Machine, err error) {
	m = h.machine(id)
	if err := m.recallClaim(); err != nil {
		return nil, err
	}
	m.process, err = findProcess(m.jail)
	if m.process != nil {
		h.occupy(id, m.claim.MemoryMiB, m.process)
	}
	return m, err
}

// List returns every execution that has a volume or a jail, which leads to all else.
func (h *Host) List(ctx context.Context) ([]string, error) {
	ids, err := h.Pager.List(ctx)
	if err != nil {
		return nil, err
	}
	for i, volume := range ids {
		ids[i], _, _ = strings.Cut(volume, ".")
	}
	jails, err := os.ReadDir(h.driverDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, jail := range jails {
		ids = append(ids, strings.Replace(jail.Name(), "-", "_", 1))
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// CheckDriver fails if another driver's VMs are in Dir, as this one cannot adopt them.
func (h *Host) CheckDriver() error {
	drivers, _ := os.ReadDir(h.Dir) // a first start has none
	for _, driver := range drivers {
		jails, _ := os.ReadDir(filepath.Join(h.Dir, driver.Name()))
		if name := driver.Name(); len(jails) > 0 && name != h.Driver.Platform().VMM {
			return fmt.Errorf("this data directory has %s VMs running: pass --vmm %s, or run `hostd shutdown` first", name, name)
		}
	}
	return nil
}

func (h *Host) driverDir() string { return filepath.Join(h.Dir, h.Driver.Platform().VMM) }

func (h *Host) machine(id string) *Machine {
	jailID := strings.Replace(id, "_", "-", 1)
	return &Machine{host: h, id: id, jail: &Jail{ID: jailID, Dir: filepath.Join(h.driverDir(), jailID)}}
}

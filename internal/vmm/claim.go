package vmm

import (
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

// jailVersion covers a jail's layout and its notes, which outlast an upgrade of hostd.
const jailVersion = 1

// claim is what a VM takes of the host outside its jail. It is noted in the
// jail before it is taken, and the jail is removed last, so that a hostd killed
// at any point leaves nothing that the next cannot find.
type claim struct {
	Version   int          `json:"version"`
	MemoryMiB int64        `json:"memory_mib"`
	Cgroup    cgroup.Group `json:"cgroup"`
}

// maxThreads has room for a thread per vCPU, and QEMU's 64 for the disk.
const maxThreads = 256

// cgroupLimits are out of a healthy VMM's reach. It can hold each page of the
// guest once, with page tables for it. Any other copy is clean page cache,
// which the kernel drops at the limit. The extra CPU serves the devices.
func cgroupLimits(driver Driver, shape Shape) cgroup.Limits {
	return cgroup.Limits{
		MemoryMiB: shape.MemoryMiB + shape.MemoryMiB/16 + driver.OverheadMiB(),
		CPUs:      shape.VCPUs + 1,
		Threads:   maxThreads,
	}
}

func (m *Machine) recallClaim() error {
	_ = m.jail.recall(noteClaim, &m.claim) // until there is a note, nothing is claimed
	if m.claim.Version > jailVersion {
		return fmt.Errorf("the jail %s has format %d, and this Cairn reads %d: use the newer hostd, or run its `hostd shutdown` first",
			m.jail.Dir, m.claim.Version, jailVersion)
	}
	return nil
}

// stake makes the machine's cgroup, which has no limits until it has a guest.
func (m *Machine) stake() error {
	m.claim = claim{Version: jailVersion, Cgroup: cgroup.New(m.host.Dir, m.jail.ID)}
	if err := m.jail.note(noteClaim, m.claim); err != nil {
		return err
	}
	return m.claim.Cgroup.Create()
}

func (m *Machine) limit(shape Shape) error {
	m.claim.MemoryMiB = shape.MemoryMiB
	if err := m.jail.note(noteClaim, m.claim); err != nil {
		return err
	}
	return m.claim.Cgroup.Limit(cgroupLimits(m.host.Driver, shape))
}

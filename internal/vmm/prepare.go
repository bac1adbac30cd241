package vmm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// The failpoints of a start.
const (
	// PointClaimed is after the jail and the cgroup are made, before any volume is open.
	PointClaimed = "vmm.claimed"
	// PointSpawned is after the VMM's process is started, before it is confined or has a guest.
	PointSpawned = "vmm.spawned"
)

// Prepare makes what does not depend on an execution's guest: its jail, its cgroup
// and, if the driver starts blank, its VMM. If it fails, it leaves nothing.
// The machine counts against no limit until Start. kept is one of the
// driver's kept versions, or is empty for the one that boots guests.
func (h *Host) Prepare(ctx context.Context, id, kept string, network Network) (*Machine, error) {
	m := h.machine(id)
	m.jail.Network, m.jail.Version = network, cmp.Or(kept, h.Driver.Platform().Version)
	if err := m.prepare(ctx); err != nil {
		return nil, errors.Join(err, m.Remove(ctx))
	}
	return m, nil
}

func (m *Machine) prepare(ctx context.Context) error {
	if err := m.jail.make(cmp.Or(m.host.FirstUID, DefaultFirstUID)); err != nil {
		return err
	}
	if err := m.jail.note(notePlatform, m.platform()); err != nil {
		return err
	}
	if err := m.stake(); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointClaimed)
	if !m.host.Driver.StartsBlank() {
		return nil
	}
	return m.spawn(ctx, Shape{}, false)
}

func (m *Machine) spawn(ctx context.Context, shape Shape, boot bool) error {
	driver := m.host.Driver
	err := m.jail.Network.Enter(func() error {
		if err := m.jail.giveTap(); err != nil {
			return err
		}
		argv, err := driver.Command(m.jail, shape, boot)
		if err == nil {
			m.process, err = startProcess(m.jail, argv, m.claim.Cgroup)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", driver.Platform().VMM, err)
	}
	failpoint.Hit(ctx, PointSpawned)
	return nil
}

// AwaitVMM returns once the machine's VMM, if it has one yet, takes calls.
func (m *Machine) AwaitVMM(ctx context.Context) error {
	if m.process == nil {
		return nil
	}
	ctx, cancel := m.WhileAlive(ctx)
	defer cancel()
	return Poll(ctx, func() (bool, error) {
		return m.jail.Socket(func(path string) error {
			conn, err := net.Dial("unix", path)
			if err == nil {
				conn.Close()
			}
			return err
		}) == nil, nil
	})
}

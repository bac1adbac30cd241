package vmm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// The failpoints of a start.
const (
	// PointClaimed is after the jail and the cgroup are made, before any volume is open.
	PointClaimed = "vmm.claimed"
	// PointSpawned is after the VMM's process is started, before it is confined or has a guest.
	PointSpawned = "vmm.spawned"
)

func (m *Machine) start(ctx context.Context, spec Spec) (err error) {
	driver, boot := m.host.Driver, !spec.Images.Live()
	if err := m.jail.make(cmp.Or(m.host.FirstUID, DefaultFirstUID)); err != nil {
		return err
	}
	if err := m.jail.note(notePlatform, driver.Platform()); err != nil {
		return err
	}
	if err := m.stake(spec.Shape); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointClaimed)
	if err := m.openVolumes(ctx, spec); err != nil {
		return err
	}
	if spec.ReadAhead {
		go m.readAhead(ctx, spec.Prefetch.Memory)
	}
	if boot {
		err = m.prepareBoot(ctx, spec)
	} else {
		err = m.prepareLoad(ctx, spec)
	}
	if err != nil {
		return err
	}
	if err := spec.Enter(func() error { return m.startVMM(spec.Shape, boot) }); err != nil {
		return fmt.Errorf("start %s: %w", driver.Platform().VMM, err)
	}
	failpoint.Hit(ctx, PointSpawned)
	ctx, cancel := m.WhileAlive(ctx)
	defer cancel()
	if err := m.awaitSocket(ctx); err != nil {
		return err
	}
	if !boot {
		return driver.Load(ctx, m.jail)
	}
	if err := driver.Boot(ctx, m.jail, spec.Shape); err != nil {
		return err
	}
	return os.Remove(m.jail.path(FileInitramfs)) // it takes memory
}

// startVMM is called in the machine's network namespace.
func (m *Machine) startVMM(shape Shape, boot bool) error {
	if err := giveTap(shape.Tap, m.jail.UID); err != nil {
		return err
	}
	argv, err := m.host.Driver.Command(m.jail, shape, boot)
	if err != nil {
		return err
	}
	if m.process, err = startProcess(m.jail, argv, m.claim.Cgroup); err == nil {
		m.host.occupy(m.id, shape.MemoryMiB, m.process)
	}
	return err
}

func (m *Machine) openVolumes(ctx context.Context, spec Spec) error {
	volumes := map[string]pager.Spec{
		FileDisk:   {Kind: pager.Disk, Base: spec.Images.Disk, Prefetch: spec.Prefetch.Disk},
		FileMemory: {Kind: pager.Memory, Base: spec.Images.Memory, Prefetch: spec.Prefetch.Memory},
	}
	if m.host.Driver.PrivateMemory() {
		volumes[FileMemory] = pager.Spec{Kind: pager.Shared, Base: spec.Images.Memory, Prefetch: spec.Prefetch.Memory}
		volumes[FileChanges] = pager.Spec{Kind: pager.Diff, Base: spec.Images.Memory}
	}
	for name, volume := range volumes {
		volume.ID = m.volume(name)
		path, err := m.host.Pager.Open(ctx, volume)
		if err != nil {
			return fmt.Errorf("open the VM's %s: %w", name, err)
		}
		if err := m.jail.bind(path, name); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) prepareBoot(ctx context.Context, spec Spec) error {
	if spec.Format != nil {
		if err := spec.Format(ctx, m.jail.path(FileDisk)); err != nil {
			return err
		}
	}
	if kernel, err := os.Stat(spec.Kernel); err == nil && kernel.Mode()&0o004 == 0 {
		return api.Errorf(api.CodeHostNotReady, "a VMM has no privileges, and cannot read the guest kernel %s: run `chmod o+r` on it", spec.Kernel)
	}
	if err := m.jail.bindReadOnly(spec.Kernel, FileKernel); err != nil {
		return err
	}
	return m.jail.give(FileInitramfs, spec.Initramfs)
}

func (m *Machine) prepareLoad(ctx context.Context, spec Spec) error {
	state, err := m.host.Store.ReadAll(ctx, spec.Images.State)
	if err != nil {
		return fmt.Errorf("read the device state: %w", err)
	}
	return m.jail.give(FileState, func(w io.Writer) error {
		_, err := w.Write(state)
		return err
	})
}

func (m *Machine) awaitSocket(ctx context.Context) error {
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

// Poll calls check until it reports true or fails. It starts quickly, since a
// restore or a pause is waiting, and slows down.
func Poll(ctx context.Context, check func() (bool, error)) error {
	for delay := 500 * time.Microsecond; ; delay = min(delay*5/4, 50*time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

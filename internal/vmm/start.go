package vmm

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// Start restores or boots a guest in a prepared machine, which is then of no use to
// another. It refuses a guest that would exceed the host's limits, as Admit does.
func (m *Machine) Start(ctx context.Context, spec Spec) error {
	if err := m.noteGuest(spec); err != nil {
		return err
	}
	if err := m.reserve(spec); err != nil {
		return err
	}
	if err := m.start(ctx, spec); err != nil {
		return m.Explain(ctx, err)
	}
	return nil
}

func (m *Machine) start(ctx context.Context, spec Spec) (err error) {
	driver, boot := m.host.Driver, !spec.Images.Live()
	if err := m.limit(spec.Shape); err != nil {
		return err
	}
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
	if err == nil && m.process == nil {
		err = m.spawn(ctx, spec.Shape, boot)
	}
	if err != nil {
		return err
	}
	m.host.occupy(m.id, spec.Shape.MemoryMiB, m.process)
	if err := m.AwaitVMM(ctx); err != nil {
		return err
	}
	ctx, cancel := m.WhileAlive(ctx)
	defer cancel()
	if !boot {
		return driver.Load(ctx, m.jail)
	}
	if err := driver.Boot(ctx, m.jail, spec.Shape); err != nil {
		return err
	}
	return os.Remove(m.jail.path(FileInitramfs)) // it takes memory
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
		if m.hold != "" && name == FileDisk {
			volume.Hold = holdOf(m.hold, FileDisk)
		} else if m.hold != "" {
			volume.Hold = holdOf(m.hold, FileMemory)
		}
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
	state, err := m.deviceState(ctx, spec)
	if err != nil {
		return fmt.Errorf("read the device state: %w", err)
	}
	return m.jail.give(FileState, func(w io.Writer) error {
		_, err := w.Write(state)
		return err
	})
}

func (m *Machine) deviceState(ctx context.Context, spec Spec) ([]byte, error) {
	if m.hold != "" {
		return m.host.Pager.Note(ctx, holdOf(m.hold, FileDisk))
	}
	return m.host.Store.ReadAll(ctx, spec.Images.State)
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

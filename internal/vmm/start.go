package vmm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

func (m *Machine) start(ctx context.Context, spec Spec) (err error) {
	driver, boot := m.host.Driver, !spec.Images.Live()
	if err := os.MkdirAll(m.jail.Root(), 0o700); err != nil {
		return err
	}
	if err := m.jail.notePlatform(driver.Platform()); err != nil {
		return err
	}
	if err := m.openVolumes(ctx, spec); err != nil {
		return err
	}
	if boot {
		err = m.prepareBoot(ctx, spec)
	} else {
		err = m.prepareLoad(ctx, spec)
	}
	if err != nil {
		return err
	}
	if m.process, err = startProcess(m.jail, driver.Command(m.jail, spec.Shape, boot), spec.Enter); err != nil {
		return fmt.Errorf("start %s: %w", driver.Platform().VMM, err)
	}
	ctx, cancel := m.WhileAlive(ctx)
	defer cancel()
	if err := m.awaitSocket(ctx); err != nil {
		return err
	}
	if boot {
		return driver.Boot(ctx, m.jail, spec.Shape)
	}
	return driver.Load(ctx, m.jail)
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
		if err := spec.Format(ctx, m.jail.Path(FileDisk)); err != nil {
			return err
		}
	}
	if err := m.jail.bind(spec.Kernel, FileKernel); err != nil {
		return err
	}
	initramfs, err := os.Create(m.jail.Path(FileInitramfs))
	if err != nil {
		return err
	}
	return errors.Join(spec.Initramfs(initramfs), initramfs.Close())
}

func (m *Machine) prepareLoad(ctx context.Context, spec Spec) error {
	state, err := m.host.Store.ReadAll(ctx, spec.Images.State)
	if err != nil {
		return fmt.Errorf("read the device state: %w", err)
	}
	return os.WriteFile(m.jail.Path(FileState), state, 0o600)
}

func (m *Machine) awaitSocket(ctx context.Context) error {
	return m.jail.Socket(func(path string) error {
		return Poll(ctx, func() (bool, error) {
			conn, err := net.Dial("unix", path)
			if err == nil {
				conn.Close()
			}
			return err == nil, nil
		})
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

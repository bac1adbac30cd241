package vmm

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Offers is which snapshots a driver can run.
func Offers(driver Driver) snapshot.Host {
	return snapshot.Host{Platform: driver.Platform(), Kept: driver.Kept()}
}

// PlatformOf returns what a capture of an execution on this host would record.
func (h *Host) PlatformOf(id string) (platform snapshot.Platform, _ error) {
	err := h.machine(id).jail.recall(notePlatform, &platform)
	return platform, err
}

func (m *Machine) platform() snapshot.Platform {
	platform := m.host.Driver.Platform()
	platform.Version = m.jail.Version
	return platform.WithGuest(platform.Guest)
}

// suit makes a machine, which was prepared for a boot, right for the snapshot that it is to restore.
func (m *Machine) suit(ctx context.Context, spec Spec) error {
	if !spec.Images.Live() {
		return nil
	}
	if slices.Contains(m.host.Driver.Kept(), spec.Taken.Version) {
		// A jailer cannot use a jail twice.
		if err := m.Remove(ctx); err != nil {
			return err
		}
		m.process, m.jail.Version = nil, spec.Taken.Version
		if err := m.prepare(ctx); err != nil {
			return err
		}
	}
	if spec.Taken.Guest == m.platform().Guest {
		return nil
	}
	// A guest keeps the processor that it booted with, whatever this host's CPU template.
	return m.jail.note(notePlatform, m.platform().WithGuest(spec.Taken.Guest))
}

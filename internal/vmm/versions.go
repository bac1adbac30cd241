package vmm

import "github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"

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

// noteGuest records the processor that a restored guest booted with. It keeps that, whatever this host's CPU template.
func (m *Machine) noteGuest(spec Spec) error {
	platform := m.platform()
	if !spec.Images.Live() || spec.Taken.Guest == platform.Guest {
		return nil
	}
	return m.jail.note(notePlatform, platform.WithGuest(spec.Taken.Guest))
}

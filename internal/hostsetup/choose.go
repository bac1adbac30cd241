package hostsetup

import "fmt"

// The values of --vmm.
const (
	Auto        = "auto"
	Firecracker = "firecracker"
	QEMU        = "qemu"
)

// EmulationWarning is what a user must know about the QEMU driver.
const EmulationWarning = "emulation is slower than hardware virtualization and is not a security boundary"

// Choose resolves --vmm to Firecracker or QEMU, with the reason, and fails if
// that driver cannot run here. An empty vmm means Auto.
func Choose(vmm string, t Tools) (name, reason string, err error) {
	return choose(vmm, t, KVM)
}

func choose(vmm string, t Tools, kvm func() error) (name, reason string, err error) {
	switch vmm {
	case Firecracker:
		if err := kvm(); err != nil {
			return "", "", fmt.Errorf("--vmm firecracker needs KVM, but %w: use a host with hardware virtualization, or --vmm qemu", err)
		}
		if _, err := t.FindFirecracker(); err != nil {
			return "", "", err
		}
		return Firecracker, "--vmm asks for it", nil
	case QEMU:
		if _, err := t.FindQEMU(); err != nil {
			return "", "", err
		}
		return QEMU, "--vmm asks for it", nil
	case Auto, "":
		why := kvm()
		if why == nil {
			_, why = t.FindFirecracker()
			if why == nil {
				return Firecracker, "hardware virtualization works", nil
			}
			// A mistyped path must not quietly cost the operator their isolation.
			if t.Firecracker != "" {
				return "", "", why
			}
		}
		if _, err := t.FindQEMU(); err != nil {
			return "", "", fmt.Errorf("no VMM can run here: %w; and %w", why, err)
		}
		return QEMU, why.Error(), nil
	}
	return "", "", fmt.Errorf("--vmm %q is unknown: use auto, firecracker or qemu", vmm)
}

// Package qemu drives QEMU's microvm under emulation, for hosts that have no
// hardware virtualization.
//
// Guest memory is a shared mapping of the pager's file, so the kernel's own
// write-back delivers its changes, and a migration carries only device state.
package qemu

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Name is the driver's, in flags and in snapshots.
const Name = "qemu"

// cpu is every feature that QEMU emulates, less those that slow it down: five
// levels of paging, and the flags that make a kernel copy memory byte by byte.
const cpu = "max,la57=off,erms=off,fsrm=off"

// noCmpxchg16b keeps the guest's kernel from using that instruction, as it
// would in every allocation. QEMU 7.2 can leave stray bits in the flags after
// it, and an interrupt at that moment makes them real, and the kernel panic.
const noCmpxchg16b = "clearcpuid=141"

var versionPattern = regexp.MustCompile(`version (\d+\.\d+\.\d+)`)

// Driver implements vmm.Driver.
type Driver struct {
	binary   string
	platform snapshot.Platform
}

// New returns the driver for a qemu-system-x86_64 binary.
func New(ctx context.Context, binary string) (*Driver, error) {
	platform, err := vmm.Probe(Name, exec.CommandContext(ctx, binary, "--version"), versionPattern)
	return &Driver{binary: binary, platform: platform}, err
}

// Binary is the VMM's program.
func (d *Driver) Binary() string { return d.binary }

// Platform implements vmm.Driver.
func (d *Driver) Platform() snapshot.Platform { return d.platform }

// Kept is empty: QEMU needs its libraries and firmware, so a copy of the program would not last.
func (*Driver) Kept() []string { return nil }

// Emulated implements vmm.Driver.
func (*Driver) Emulated() bool { return true }

// PrivateMemory implements vmm.Driver.
func (*Driver) PrivateMemory() bool { return false }

// OverheadMiB has room for 256 MiB of translated code, and the tables that find it.
func (*Driver) OverheadMiB() int64 { return 768 }

// StartsBlank is false, since QEMU opens memory and disk as it starts.
func (*Driver) StartsBlank() bool { return false }

// Command implements vmm.Driver.
func (d *Driver) Command(jail *vmm.Jail, shape vmm.Shape, boot bool) ([]string, error) {
	accel := "tcg,tb-size=256"
	if shape.VCPUs > 1 {
		// With a thread for each vCPU, one can run stale code while the kernel patches it, and the guest panics.
		accel += ",thread=single"
	}
	args := []string{
		d.binary, "-name", jail.ID, "-S", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
		"-machine", "microvm,acpi=on,rtc=on,memory-backend=ram",
		"-accel", accel, "-cpu", cpu, "-smp", strconv.Itoa(shape.VCPUs),
		"-m", fmt.Sprintf("%dM", shape.MemoryMiB),
		"-object", fmt.Sprintf("memory-backend-file,id=ram,share=on,mem-path=%s,size=%dM", vmm.FileMemory, shape.MemoryMiB),
		"-drive", "if=none,id=disk,format=raw,cache=writeback,file.locking=off,file=" + vmm.FileDisk,
		"-device", "virtio-blk-device,drive=disk",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + jail.Network.Tap,
		"-device", "virtio-net-device,netdev=net,guest_announce=off,mac=" + jail.Network.MAC,
		"-serial", "stdio",
		"-qmp", "unix:" + vmm.FileSocket + ",server=on,wait=off",
	}
	args = append(args, confinement(d.platform.Version, jail.UID)...)
	if !boot {
		return append(args, "-incoming", "defer"), nil
	}
	// An emulated guest sees the host's time-stamp counter, and can hang if it
	// has to measure the rate itself.
	kernelArgs := fmt.Sprintf("%s %s reboot=t tsc_early_khz=%d", vmm.KernelArgs, noCmpxchg16b, tscKHz())
	return append(args, "-kernel", vmm.FileKernel, "-initrd", vmm.FileInitramfs, "-append", kernelArgs), nil
}

// Boot implements vmm.Driver.
func (*Driver) Boot(ctx context.Context, jail *vmm.Jail, _ vmm.Shape) error {
	m, err := dial(ctx, jail)
	if err != nil {
		return err
	}
	defer m.Close()
	return m.Resume(ctx)
}

// Dial implements vmm.Driver.
func (*Driver) Dial(ctx context.Context, jail *vmm.Jail) (vmm.Control, error) {
	m, err := dial(ctx, jail)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Package firecracker drives Firecracker, under its jailer, through its API.
//
// Guest memory is a private mapping of the snapshot's file, so forks share its
// page cache. A Diff snapshot writes out the pages that changed.
package firecracker

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"

	sdk "github.com/firecracker-microvm/firecracker-go-sdk"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Name is the driver's, in flags and in snapshots.
const Name = "firecracker"

var versionPattern = regexp.MustCompile(`Firecracker v(\S+)`)

// Driver implements vmm.Driver.
type Driver struct {
	binary, jailer string
	platform       snapshot.Platform
}

// New returns the driver for a static firecracker binary and its jailer.
func New(ctx context.Context, binary, jailer string) (*Driver, error) {
	// The jailer names things after the file itself, not after a link to it.
	binary, err := filepath.EvalSymlinks(binary)
	if err != nil {
		return nil, err
	}
	if err := liftTimeout(); err != nil {
		return nil, err
	}
	platform, err := vmm.ProbeKVM(Name, exec.CommandContext(ctx, binary, "--version"), versionPattern)
	return &Driver{binary: binary, jailer: jailer, platform: platform}, err
}

// Binary is the VMM's program.
func (d *Driver) Binary() string { return d.binary }

// Platform implements vmm.Driver.
func (d *Driver) Platform() snapshot.Platform { return d.platform }

// Reads accepts only the same release: even a patch can change the format.
func (d *Driver) Reads(version string) bool { return version == d.platform.Version }

// Emulated implements vmm.Driver.
func (*Driver) Emulated() bool { return false }

// PrivateMemory implements vmm.Driver.
func (*Driver) PrivateMemory() bool { return true }

// OverheadMiB has room for a full jail, and for the page cache of pages on their way in.
func (*Driver) OverheadMiB() int64 { return 256 }

// StartsBlank implements vmm.Driver.
func (*Driver) StartsBlank() bool { return true }

// Boot implements vmm.Driver.
func (*Driver) Boot(ctx context.Context, jail *vmm.Jail, shape vmm.Shape) error {
	return call(jail, "boot", func(c *sdk.Client) error {
		if _, err := c.PutMachineConfiguration(ctx, &models.MachineConfiguration{
			VcpuCount: new(int64(shape.VCPUs)), MemSizeMib: &shape.MemoryMiB, Smt: new(false), TrackDirtyPages: true,
		}); err != nil {
			return err
		}
		if _, err := c.PutGuestBootSource(ctx, &models.BootSource{
			KernelImagePath: new(vmm.FileKernel), InitrdPath: vmm.FileInitramfs, BootArgs: vmm.KernelArgs + " reboot=k",
		}); err != nil {
			return err
		}
		// The default cache type ignores the guest's flushes.
		if _, err := c.PutGuestDriveByID(ctx, "disk", &models.Drive{
			DriveID: new("disk"), PathOnHost: new(vmm.FileDisk), IsRootDevice: new(false), IsReadOnly: new(false),
			CacheType: new(models.DriveCacheTypeWriteback),
		}); err != nil {
			return err
		}
		if _, err := c.PutGuestNetworkInterfaceByID(ctx, "net", &models.NetworkInterface{
			IfaceID: new("net"), HostDevName: &jail.Network.Tap, GuestMac: jail.Network.MAC,
		}); err != nil {
			return err
		}
		_, err := c.CreateSyncAction(ctx, &models.InstanceActionInfo{ActionType: new(models.InstanceActionInfoActionTypeInstanceStart)})
		return err
	})
}

// Load implements vmm.Driver.
func (*Driver) Load(ctx context.Context, jail *vmm.Jail) error {
	return call(jail, "load the snapshot", func(c *sdk.Client) error {
		_, err := c.LoadSnapshot(ctx, &models.SnapshotLoadParams{
			SnapshotPath: new(vmm.FileState), MemFilePath: new(vmm.FileMemory), EnableDiffSnapshots: true, ResumeVM: true,
		}, func(p *operations.LoadSnapshotParams) { p.SetTimeout(callTimeout) })
		return err
	})
}

// Dial implements vmm.Driver.
func (*Driver) Dial(_ context.Context, jail *vmm.Jail) (vmm.Control, error) {
	return newControl(jail), nil
}

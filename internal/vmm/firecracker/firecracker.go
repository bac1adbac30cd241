// Package firecracker drives Firecracker, under its jailer, through its API.
//
// Guest memory is a private mapping of the snapshot's file, so forks share its
// page cache. A Diff snapshot writes out the pages that changed.
package firecracker

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"

	sdk "github.com/firecracker-microvm/firecracker-go-sdk"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cputemplate"
)

// Name is the driver's, in flags and in snapshots.
const Name = "firecracker"

var versionPattern = regexp.MustCompile(`Firecracker v(\S+)`)

// Probe describes this host with a firecracker binary and no CPU template.
func Probe(ctx context.Context, binary string) (snapshot.Platform, error) {
	return vmm.ProbeKVM(Name, exec.CommandContext(ctx, binary, "--version"), versionPattern)
}

// Config is what a Driver runs.
type Config struct {
	// Installed boots guests. Others only restore their own snapshots. Their versions need not be set.
	Installed Release
	Others    []Release
	// Shelf keeps them all, beyond this start.
	Shelf Shelf
	// Dropped is the versions on the shelf that must not run.
	Dropped     []string
	CPUTemplate cputemplate.Template
}

// Driver implements vmm.Driver.
type Driver struct {
	config   Config
	platform snapshot.Platform
	kept     []string
}

// New puts the releases on the shelf, and returns a driver for all that is there. It runs
// the copies, so the installed programs can be replaced at any time.
func New(ctx context.Context, config Config) (*Driver, error) {
	if err := liftTimeout(); err != nil {
		return nil, err
	}
	platform, err := Probe(ctx, config.Installed.Binary)
	if err != nil {
		return nil, err
	}
	if slices.Contains(config.Dropped, platform.Version) {
		return nil, fmt.Errorf("--drop-firecracker names %s, which is the one at %s that boots guests: install another first", platform.Version, config.Installed.Binary)
	}
	if platform.Guest, err = config.CPUTemplate.Guest(); err != nil {
		return nil, err
	}
	config.Installed.Version = platform.Version
	if err := config.Shelf.put(ctx, config.Installed); err != nil {
		return nil, err
	}
	unwanted := func(version string) bool {
		return version == platform.Version || slices.Contains(config.Dropped, version)
	}
	for _, release := range config.Others {
		other, err := Probe(ctx, release.Binary)
		if err == nil && !unwanted(other.Version) {
			release.Version = other.Version
			err = config.Shelf.put(ctx, release)
		}
		if err != nil {
			return nil, err
		}
	}
	versions, err := config.Shelf.Versions()
	return &Driver{config: config, platform: platform, kept: slices.DeleteFunc(versions, unwanted)}, err
}

// Binary is the installed program.
func (d *Driver) Binary() string { return d.config.Installed.Binary }

// Platform implements vmm.Driver.
func (d *Driver) Platform() snapshot.Platform { return d.platform }

// Kept implements vmm.Driver.
func (d *Driver) Kept() []string { return d.kept }

// Emulated implements vmm.Driver.
func (*Driver) Emulated() bool { return false }

// PrivateMemory implements vmm.Driver.
func (*Driver) PrivateMemory() bool { return true }

// OverheadMiB has room for a full jail, and for the page cache of pages on their way in.
func (*Driver) OverheadMiB() int64 { return 256 }

// StartsBlank implements vmm.Driver.
func (*Driver) StartsBlank() bool { return true }

// Boot implements vmm.Driver.
func (d *Driver) Boot(ctx context.Context, jail *vmm.Jail, shape vmm.Shape) error {
	return call(jail, "boot", func(c *sdk.Client) error {
		if _, err := c.PutMachineConfiguration(ctx, &models.MachineConfiguration{
			VcpuCount: new(int64(shape.VCPUs)), MemSizeMib: &shape.MemoryMiB, Smt: new(false), TrackDirtyPages: true,
		}); err != nil {
			return err
		}
		if err := setCPUTemplate(ctx, jail, d.config.CPUTemplate); err != nil {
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

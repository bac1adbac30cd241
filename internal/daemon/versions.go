package daemon

import (
	"context"
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/stranded"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/firecracker"
)

func (c Config) shelf() firecracker.Shelf { return firecracker.Shelf(c.path("firecracker")) }

// releases finds the Firecracker that boots guests, and those of --keep-firecracker.
func (c MachineConfig) releases(ctx context.Context) (installed firecracker.Release, others []firecracker.Release, err error) {
	if installed.Binary, installed.Jailer, err = c.Tools.FindJailed(ctx); err != nil {
		return installed, nil, err
	}
	for _, path := range c.KeepFirecracker {
		binary, jailer, err := hostsetup.FindKept(ctx, path)
		if err != nil {
			return installed, nil, err
		}
		others = append(others, firecracker.Release{Binary: binary, Jailer: jailer})
	}
	return installed, others, nil
}

// DescribeVMM sets, in check, the VMM and the versions that a start with c would have. It copies nothing.
func (c Config) DescribeVMM(ctx context.Context, check *api.UpgradeCheck) error {
	if c.VMM != firecracker.Name {
		driver, err := openDriver(ctx, c)
		if err == nil {
			check.VMM, check.VMMVersion = driver.Platform().VMM, driver.Platform().Version
		}
		return err
	}
	installed, others, err := c.releases(ctx)
	if err != nil {
		return err
	}
	var versions []string
	for _, release := range append([]firecracker.Release{installed}, others...) {
		platform, err := firecracker.Probe(ctx, release.Binary)
		if err != nil {
			return err
		}
		versions = append(versions, platform.Version)
	}
	check.VMM, check.VMMVersion, check.Keep, check.Drop = firecracker.Name, versions[0], versions[1:], c.DropFirecracker
	return nil
}

// removeDropped deletes, in the background, each dropped Firecracker that no snapshot needs.
// One that is needed does not run either, but stays on the shelf, so that the drop can be undone.
func (d *daemon) removeDropped(ctx context.Context, config Config, machines *vmm.Host) {
	if config.VMM != firecracker.Name || len(config.DropFirecracker) == 0 || config.noPools {
		return
	}
	d.untilClose(ctx, func(ctx context.Context) {
		report, err := stranded.Checker{HostID: d.Info.HostID, Catalog: d.Catalog, Cluster: d.Cluster, Machines: machines}.Check(ctx, api.UpgradeCheck{})
		if err == nil && report.Unreadable > 0 {
			err = fmt.Errorf("%d records cannot be read", report.Unreadable)
		}
		if err != nil {
			d.Log.Warn("the files of a dropped Firecracker stay, as what needs them is not known", "error", err)
			return
		}
		for _, version := range config.DropFirecracker {
			needed := slices.IndexFunc(report.Versions, func(use api.VersionUse) bool {
				return use.VMM == firecracker.Name && use.VMMVersion == version && use.NeededBy != api.Holders{}
			})
			if needed >= 0 {
				d.Log.Warn("a dropped Firecracker is still needed, so it does not run but its files stay: see `hostd doctor`",
					"version", version, "needed_by", report.Versions[needed].NeededBy.String())
			} else if err := config.shelf().Remove(version); err != nil {
				d.Log.Warn("remove a dropped Firecracker", "version", version, "error", err)
			}
		}
	})
}

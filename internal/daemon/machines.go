package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cputemplate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/firecracker"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/qemu"
)

// MachineConfig is the flags that say how VMs run.
type MachineConfig struct {
	VMM      string          `json:"vmm"`
	Tools    hostsetup.Tools `json:"tools"`
	Limits   vmm.Limits      `json:"limits"`
	FirstUID int             `json:"first_vm_uid,omitempty"`
	SpareVMs int             `json:"-"`
	// CPUTemplate is the template itself, so a shutdown does not need its file.
	CPUTemplate cputemplate.Template `json:"cpu_template,omitempty"`
	// KeepFirecracker is binaries, which a start copies. DropFirecracker is versions.
	KeepFirecracker []string `json:"-"`
	DropFirecracker []string `json:"drop_firecracker,omitempty"`
	// noPools is for a hostd that opens only to shut down.
	noPools bool
}

func (c *MachineConfig) machinePaths() []*string {
	return []*string{&c.Tools.Assets, &c.Tools.Kernel, &c.Tools.KernelModules, &c.Tools.QEMU}
}

// openMachines returns a host that lacks only its Pager and its Store.
func openMachines(ctx context.Context, config Config) (*vmm.Host, error) {
	driver, err := openDriver(ctx, config)
	return &vmm.Host{Driver: driver, Dir: config.path("jails"), Limits: config.Limits, FirstUID: config.FirstUID}, err
}

func openDriver(ctx context.Context, config Config) (vmm.Driver, error) {
	switch config.VMM {
	case firecracker.Name:
		installed, others, err := config.releases(ctx)
		if err != nil {
			return nil, err
		}
		return firecracker.New(ctx, firecracker.Config{
			Installed: installed, Others: others, Shelf: config.shelf(), Dropped: config.DropFirecracker, CPUTemplate: config.CPUTemplate,
		})
	case qemu.Name:
		if config.CPUTemplate != "" {
			return nil, errors.New("--cpu-template is for Firecracker, and this host runs QEMU, which emulates a CPU of its own: leave the flag out")
		}
		binary, err := config.Tools.FindQEMU()
		if err != nil {
			return nil, err
		}
		return qemu.New(ctx, binary)
	}
	return nil, fmt.Errorf("there is no driver named %q", config.VMM)
}

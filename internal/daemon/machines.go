package daemon

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/host"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/firecracker"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/qemu"
)

// MachineConfig is the flags that say how VMs run.
type MachineConfig struct {
	VMM   string     `json:"vmm"`
	Tools host.Tools `json:"tools"`
}

func (c *MachineConfig) machinePaths() []*string {
	return []*string{&c.Tools.Assets, &c.Tools.Kernel, &c.Tools.KernelModules}
}

// openMachines returns a host that lacks only its Pager and its Store.
func openMachines(ctx context.Context, config Config) (*vmm.Host, error) {
	driver, err := openDriver(ctx, config)
	return &vmm.Host{Driver: driver, Dir: config.path("jails")}, err
}

func openDriver(ctx context.Context, config Config) (vmm.Driver, error) {
	switch config.VMM {
	case firecracker.Name:
		binary, err := config.Tools.FindFirecracker()
		if err != nil {
			return nil, err
		}
		return firecracker.New(ctx, binary)
	case qemu.Name:
		binary, err := config.Tools.FindQEMU()
		if err != nil {
			return nil, err
		}
		return qemu.New(ctx, binary)
	}
	return nil, fmt.Errorf("there is no driver named %q", config.VMM)
}

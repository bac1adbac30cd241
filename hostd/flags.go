package main

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cputemplate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/firecracker"
)

// variables lists the flags whose variable is not simply CAIRN_ and their name.
var variables = map[string]string{"assets-dir": "CAIRN_ASSETS"}

// applyEnvironment gives each flag that was not typed its variable's value.
func applyEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name, ok := variables[flag.Name]
		if !ok {
			name = "CAIRN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		}
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil {
			if invalid := flag.Value.Set(value); invalid != nil {
				err = fmt.Errorf("%s: %w", name, invalid)
			}
		}
	})
	return err
}

func dataDirFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "data-dir", daemon.DefaultDataDir, "where this hostd keeps its state")
}

// hostFlags are shared by serve, setup and doctor, so one set of arguments suits all three.
func hostFlags(flags *pflag.FlagSet, config *daemon.Config) {
	dataDirFlag(flags, &config.DataDir)
	flags.StringVar(&config.VMM, "vmm", hostsetup.Auto, "auto, firecracker or qemu")
	flags.StringVar(&config.Tools.Assets, "assets-dir", hostsetup.DefaultAssets, "where setup keeps the guest kernel and Firecracker")
	flags.StringVar(&config.Tools.Firecracker, "firecracker", "", "the Firecracker binary (default: the one from setup, or on the PATH)")
	flags.StringVar(&config.Tools.Jailer, "jailer", "", "Firecracker's jailer (default: the one beside Firecracker)")
	flags.StringSliceVar(&config.KeepFirecracker, "keep-firecracker", nil, "the `PATH` of another Firecracker, with its jailer beside it, to keep for its own snapshots; repeatable")
	flags.Func("drop-firecracker", "a kept `VERSION` of Firecracker to stop running, and to delete if no snapshot needs it; repeatable", func(value string) error {
		for version := range strings.SplitSeq(value, ",") {
			version = strings.TrimPrefix(strings.TrimSpace(version), "v")
			if err := firecracker.CheckVersion(version); err != nil {
				return err
			}
			config.DropFirecracker = append(config.DropFirecracker, version)
		}
		return nil
	})
	flags.Func("cpu-template", "the CPU that Firecracker's guests boot with: the `NAME` C3, T2, T2A, T2CL, T2S or none, or a custom template's JSON file", func(value string) (err error) {
		config.CPUTemplate, err = cputemplate.Load(value)
		return err
	})
	flags.StringVar(&config.Tools.QEMU, "qemu", "", "the QEMU binary (default: qemu-system-x86_64 on the PATH)")
	flags.StringVar(&config.Tools.Kernel, "kernel", "", "the guest kernel, as an ELF file (default: the one from setup)")
	flags.StringVar(&config.Tools.KernelModules, "kernel-modules", "", "the directory of that kernel's modules")

	config.Limits, config.FirstUID = vmm.DefaultLimits(), vmm.DefaultFirstUID
	flags.Var(limit(&config.Limits.MemoryMiB), "max-memory-mib", "the most memory that running guests may have together, or 0 for no limit; twice the host's")
	flags.Var(limit(&config.Limits.VMs), "max-vms", "the most VMs that may run at once, or 0 for no limit")
	flags.Var(limit(&config.Limits.VCPUs), "max-vcpus", "the most vCPUs that one VM may have, or 0 for no limit; as many as the host's")
	flags.Var(limit(&config.Limits.FreeMiB), "min-free-mib", "start no VM when the data directory has less free space than this")
	flags.Var(number[int]{&config.FirstUID, 1000, math.MaxInt32 - vmm.UIDs}, "first-vm-uid",
		fmt.Sprintf("the first of %d user and group IDs, used by nothing else, that VMMs run as", vmm.UIDs))
}

// number is a flag that takes a whole number within bounds.
type number[T int | int64] struct {
	value       *T
	least, most int64
}

func limit[T int | int64](value *T) number[T] { return number[T]{value, 0, math.MaxInt32} }

func (n number[T]) Type() string { return "int" }

func (n number[T]) String() string { return fmt.Sprint(*n.value) }

func (n number[T]) Set(text string) error {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < n.least || value > n.most {
		return fmt.Errorf("%q is not a whole number from %d to %d", text, n.least, n.most)
	}
	*n.value = T(value)
	return nil
}

// prefixes is a flag of CIDR ranges, repeated or separated by commas.
type prefixes struct{ list *[]netip.Prefix }

func (p prefixes) Type() string { return "CIDR" }

func (p prefixes) String() string { return strings.Trim(fmt.Sprint(*p.list), "[]") }

func (p prefixes) Set(value string) error {
	for text := range strings.SplitSeq(value, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("%q is not a range such as 10.0.0.0/8 or 127.0.0.1/32", text)
		}
		*p.list = append(*p.list, prefix.Masked())
	}
	return nil
}

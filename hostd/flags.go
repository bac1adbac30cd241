package main

import (
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/host"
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
	flags.StringVar(&config.VMM, "vmm", host.Auto, "auto, firecracker or qemu")
	flags.StringVar(&config.Tools.Assets, "assets-dir", host.DefaultAssets, "where setup keeps the guest kernel and Firecracker")
	flags.StringVar(&config.Tools.Firecracker, "firecracker", "", "the Firecracker binary (default: the one from setup, or on the PATH)")
	flags.StringVar(&config.Tools.Kernel, "kernel", "", "the guest kernel, as an ELF file (default: the one from setup)")
	flags.StringVar(&config.Tools.KernelModules, "kernel-modules", "", "the directory of that kernel's modules")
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

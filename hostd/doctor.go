package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
)

// doctor is the flags of `hostd doctor`.
type doctor struct {
	config          daemon.Config
	check           api.UpgradeCheck
	upgrade, asJSON bool
}

func doctorCommand() *cobra.Command {
	d := doctor{check: api.UpgradeCheck{List: 20}}
	cmd := &cobra.Command{
		Use: "doctor", Short: "Name what this host lacks, or what an upgrade would strand", Args: cobra.NoArgs,
		Long: "doctor names what this host lacks, and how to get it.\n\n" +
			"With --upgrade, it asks the running hostd what no host could restore if this one were started again with\n" +
			"the flags given here. It exits with 3 if that strands anything which can be restored now.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if d.upgrade || d.check.AllHosts || d.check.Kernel != "" || len(d.check.WithoutHosts) > 0 {
				return d.checkUpgrade(cmd)
			}
			return d.checkHost(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	hostFlags(flags, &d.config)
	flags.BoolVar(&d.asJSON, "json", false, "print the findings as JSON")
	flags.StringVar(&d.config.Socket, "socket", api.DefaultSocket, "the running hostd's socket")
	flags.BoolVar(&d.upgrade, "upgrade", false, "list what a restart with these flags would strand, in place of the other checks")
	flags.BoolVar(&d.check.AllHosts, "all-hosts", false, "suppose that every host gets the same upgrade; implies --upgrade")
	flags.StringSliceVar(&d.check.WithoutHosts, "without-host", nil, "suppose that this `HOST` is gone; repeatable, and implies --upgrade")
	flags.StringVar(&d.check.Kernel, "host-kernel", "", "suppose that the host runs this `VERSION` of Linux; implies --upgrade")
	flags.Var(number[int]{&d.check.List, 0, api.MaxListed}, "list", "with --upgrade, how many objects to name for each reason")
	return cmd
}

func (d *doctor) checkHost(ctx context.Context, out io.Writer) error {
	c := d.config
	findings := slices.Concat(
		hostsetup.Doctor(ctx, c.Tools, c.VMM), hostsetup.CheckFlags(ctx, c.Tools, c.VMM, c.KeepFirecracker, c.CPUTemplate), d.strandedNow(ctx))
	if err := printFindings(out, findings, d.asJSON); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(f hostsetup.Finding) bool { return f.Status == hostsetup.StatusMissing }) {
		return errors.New("this host is not ready")
	}
	return nil
}

// connect returns the running hostd.
func (d *doctor) connect(ctx context.Context) (*client.Client, *api.Info, error) {
	socket, err := filepath.Abs(d.config.Socket)
	if err == nil {
		_, err = os.Stat(socket)
	}
	if err != nil {
		return nil, nil, err
	}
	hostd, err := client.New(client.Config{Endpoint: "unix://" + socket})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	info, err := hostd.Info(ctx)
	return hostd, info, err
}

// strandedNow finds nothing where no hostd answers, as before the first start.
func (d *doctor) strandedNow(ctx context.Context) []hostsetup.Finding {
	hostd, info, err := d.connect(ctx)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	report, err := hostd.CheckUpgrade(ctx, api.UpgradeCheck{})
	if err != nil {
		return []hostsetup.Finding{{
			Name: "stranded", Status: hostsetup.StatusWarning,
			Detail: fmt.Sprintf("hostd %s did not check the snapshots: %v", info.Version, err), Fix: askAgain,
		}}
	}
	if len(d.config.DropFirecracker) > 0 {
		log.Warn("add --upgrade to see what --drop-firecracker would strand")
	}
	return hostsetup.Snapshots(report, info.HostID)
}

const askAgain = "if the running hostd is older than this one, restart it first, with the VMM that it has"

func printFindings(out io.Writer, findings []hostsetup.Finding, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(findings)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Status, f.Name, f.Detail)
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\tfix: %s\n", f.Fix)
		}
	}
	return table.Flush()
}

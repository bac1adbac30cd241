package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// exitStrands tells a script that the check was made, and that the upgrade would strand something.
const exitStrands = 3

func (d *doctor) checkUpgrade(cmd *cobra.Command) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if err := d.check.Validate(); err != nil {
		return err
	}
	hostd, info, err := d.connect(ctx)
	if err != nil {
		return fmt.Errorf("only a running hostd can check an upgrade (%w): start it, or name its socket with --socket", err)
	}
	if d.config.VMM == hostsetup.Auto {
		d.config.VMM = info.VMM
	}
	if err := d.config.DescribeVMM(ctx, &d.check); err != nil {
		return err
	}
	if d.config.CPUTemplate != "" || cmd.Flags().Changed("cpu-template") {
		guest, err := d.config.CPUTemplate.Guest()
		if err != nil {
			return err
		}
		d.check.CPU = new(api.UpgradeCPU(guest))
	}
	report, err := hostd.CheckUpgrade(ctx, d.check)
	if err != nil && info.Version != version {
		return fmt.Errorf("hostd %s did not check the upgrade (%w): %s", info.Version, err, askAgain)
	} else if err != nil {
		return err
	}
	strands := slices.ContainsFunc(report.Stranded, func(group api.Stranded) bool { return !group.Already })
	if d.asJSON {
		err = json.NewEncoder(out).Encode(report)
	} else {
		err = printReport(out, report, strands)
	}
	switch {
	case err != nil:
		return err
	case strands:
		os.Exit(exitStrands)
	case report.Unreadable > 0:
		return fmt.Errorf("%d records cannot be read, and were not checked: upgrade hostd, or purge them", report.Unreadable)
	}
	return nil
}

func printReport(out io.Writer, report *api.UpgradeReport, strands bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Hosts after the upgrade:")
	for _, h := range report.Hosts {
		fmt.Fprintf(table, "  %s\t%s %s\tkeeps: %s\tCPU template: %s\n",
			h.Name, h.VMM, h.VMMVersion, cmp.Or(strings.Join(h.KeptVersions, ", "), "none"), cmp.Or(h.CPUTemplate, "none"))
	}
	fmt.Fprintln(table, "\nWhat needs each version:")
	for _, use := range report.Versions {
		fmt.Fprintf(table, "  %s %s\t%s\n", use.VMM, use.VMMVersion, use.NeededBy)
	}
	for _, group := range report.Stranded {
		heading := "Would be stranded"
		if group.Already {
			heading = "Already stranded"
		}
		fmt.Fprintf(table, "\n%s (%s)\n  why: %s\n  fix: %s\n", heading, group.Count, group.Reason, group.Fix)
		for _, o := range group.Objects {
			fmt.Fprintf(table, "  %s\t%s/%s\t%s\n", o.Kind, o.Project, o.Name, strings.TrimSpace(o.ID+"  "+o.State))
		}
		if more := group.Count.Checkpoints + group.Count.Templates + group.Count.Sessions - len(group.Objects); more > 0 {
			fmt.Fprintf(table, "  and %d more, which a larger --list names\n", more)
		}
	}
	if len(report.Stranded) > 0 {
		fmt.Fprintf(table, "\n%s.\n", snapshot.FromDisk)
	}
	if !strands && report.Unreadable == 0 {
		fmt.Fprintln(table, "\nThe upgrade strands nothing that can be restored now.")
	}
	return table.Flush()
}

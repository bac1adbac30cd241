package hostsetup

import (
	"context"
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cputemplate"
)

// CheckFlags is Doctor for --keep-firecracker and --cpu-template. It finds nothing if neither is given.
func CheckFlags(ctx context.Context, t Tools, vmm string, keep []string, template cputemplate.Template) (findings []Finding) {
	name, _, _ := Choose(vmm, t) // Doctor reports a failure
	if name == QEMU && template != "" {
		return []Finding{{"cpu-template", StatusMissing, "QEMU emulates a CPU of its own, and takes no template", "leave out --cpu-template"}}
	}
	if name != Firecracker {
		return nil
	}
	for _, path := range keep {
		binary, _, err := FindKept(ctx, path)
		findings = append(findings, finding("keep-firecracker", binary, err))
	}
	if template != "" {
		_, err := template.Guest()
		findings = append(findings, finding("cpu-template", template.Name(), err))
	}
	return findings
}

// Snapshots turns the report of a check with no change into findings. None is worse than a warning.
func Snapshots(report *api.UpgradeReport, hostID string) (findings []Finding) {
	for _, host := range report.Hosts {
		for _, use := range report.Versions {
			if host.ID != hostID || use.VMM != host.VMM || !slices.Contains(host.KeptVersions, use.VMMVersion) {
				continue
			}
			f := finding("kept", fmt.Sprintf("Firecracker %s is needed by %s", use.VMMVersion, use.NeededBy), nil)
			if use.NeededBy == (api.Holders{}) {
				f = Finding{"kept", StatusWarning, "nothing needs Firecracker " + use.VMMVersion, "start hostd with --drop-firecracker " + use.VMMVersion}
			}
			findings = append(findings, f)
		}
	}
	for _, group := range report.Stranded {
		findings = append(findings, Finding{"stranded", StatusWarning, fmt.Sprintf("%s; %s", group.Count, group.Reason),
			group.Fix + ", or open a checkpoint with --from-disk; `hostd doctor --upgrade` names them"})
	}
	if report.Unreadable > 0 {
		findings = append(findings, Finding{"stranded", StatusWarning, fmt.Sprintf("%d records cannot be read, and were not checked", report.Unreadable), "upgrade hostd, or purge them"})
	} else if len(report.Stranded) == 0 {
		findings = append(findings, finding("stranded", "every snapshot has a host that can restore it", nil))
	}
	return findings
}

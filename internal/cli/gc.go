package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) gc() *cobra.Command {
	var req api.GCRequest
	cmd := &cobra.Command{
		Use:   "gc [--dry-run]",
		Short: "Free the space that nothing in the cluster needs any more",
		Long: `Delete the stored data that no template, session or checkpoint needs, and
compact packs that are partly garbage. What is in the trash is still needed.

hostd does the same in the background. It is safe while sessions run, and waits
for builds, captures and backups that are under way. It needs hostd's socket, or
an admin token for all projects.`,
		Example: "  cairn checkpoint delete old --purge && cairn gc",
	}
	flags := cmd.Flags()
	flags.BoolVar(&req.DryRun, "dry-run", false, "estimate, and change nothing")
	flags.BoolVar(&req.DespiteDamage, "despite-damage", false, "go on past damaged objects, which may then be beyond repair")
	flags.StringVar((*string)(&req.Wait), "wait", string(api.DefaultGCWait), "the `DURATION` to wait for operations that are under way")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		if err := req.Wait.Validate(); err != nil {
			return usageError(cmd, "--wait %v", err)
		}
		stop := a.spin("Collecting")
		report, err := a.client.GC(ctx, req)
		stop()
		if err != nil {
			return err
		}
		format := "Freed %s: deleted %s and compacted %d. The store holds %s."
		if report.DryRun {
			format = "Would free about %s: delete %s and compact %d. The store would hold %s."
		}
		summary := fmt.Sprintf(format, mebibytes(report.FreedBytes), count(report.DeletedPacks, "pack"), report.CompactedPacks, mebibytes(report.StoreBytes))
		if len(report.Damaged) > 0 {
			summary += " Damaged: " + strings.Join(report.Damaged, ", ") + "."
		}
		return a.report(report, "%s", summary)
	})
}

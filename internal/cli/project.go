package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) project() *cobra.Command {
	of := func(used, quota int64) string { return fmt.Sprintf("%d of %s", used, cmp.Or(number(quota), "any")) }
	t := table[api.Project]{
		headings: []string{"NAME", "SESSIONS", "MEMORY (MiB)", "STORAGE (MiB)", "DEFAULT POLICY"},
		row: func(p api.Project) []string {
			sessions := of(int64(p.Usage.Sessions), int64(p.Quota.Sessions))
			if p.UnreadableSessions > 0 {
				sessions += fmt.Sprintf(" (%d unreadable)", p.UnreadableSessions)
			}
			storage := of(p.Usage.StorageMiB, p.Quota.StorageMiB)
			switch {
			case p.Quota.StorageMiB == 0:
				storage = "any"
			case p.StorageError != "":
				storage = fmt.Sprintf("unknown of %d (--json says why)", p.Quota.StorageMiB)
			}
			return []string{p.Name, sessions, of(p.Usage.MemoryMiB, p.Quota.MemoryMiB), storage, p.DefaultPolicyID}
		},
	}
	one := func(p *api.Project, err error) error {
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(p)
		}
		return t.print(a, []api.Project{*p})
	}
	list := a.command(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List every project"}, 0, 0, func(ctx context.Context, _ []string) error {
		projects, err := a.client.Projects(ctx)
		if err != nil {
			return err
		}
		return t.print(a, projects)
	})
	show := a.command(&cobra.Command{Use: "show [--project PROJECT]", Short: "Show a project's quota and usage"}, 0, 0, func(ctx context.Context, _ []string) error {
		return one(a.client.Usage(ctx))
	})

	update := &cobra.Command{
		Use:     "update [--project PROJECT] [--max-sessions N] [--max-memory-mib N] [--max-storage-mib N] [--default-policy POLICY]",
		Short:   "Set a project's quotas and default policy",
		Long:    "Set a project's quotas. Suspended and idle sessions count towards them.",
		Example: "  cairn project update --project payments --max-sessions 20 --max-memory-mib 32768",
	}
	sessions := update.Flags().Int("max-sessions", 0, "the most sessions, or 0 for no limit")
	memory := update.Flags().Int64("max-memory-mib", 0, "the most memory of all sessions together, or 0 for no limit")
	storage := update.Flags().Int64("max-storage-mib", 0, "the stored data at which new checkpoints, sessions, templates and uploads are refused, or 0 for no limit")
	policy := update.Flags().String("default-policy", "", "the `POLICY` of an E2B sandbox that names none, or '' for no egress")
	a.command(update, 0, 0, func(ctx context.Context, _ []string) error {
		return one(a.client.SetQuota(ctx, api.ProjectUpdate{
			MaxSessions: ifSet(update, "max-sessions", *sessions), MaxMemoryMiB: ifSet(update, "max-memory-mib", *memory),
			MaxStorageMiB: ifSet(update, "max-storage-mib", *storage), DefaultPolicyID: ifSet(update, "default-policy", *policy),
		}))
	})
	return group("project", "Look at projects, and set their quotas", list, show, update)
}

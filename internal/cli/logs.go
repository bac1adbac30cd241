package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) logs() *cobra.Command {
	var egress bool
	cmd := &cobra.Command{
		Use:     "logs SESSION --egress",
		Short:   "Show what the gateway did with a session's requests",
		Example: "  cairn logs agent --egress",
	}
	cmd.Flags().BoolVar(&egress, "egress", false, "show each request's host, rule and verdict (required)")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		if !egress {
			return usageError(cmd, "say which log to show: --egress is the only one")
		}
		entries, err := a.client.Egress(ctx, args[0])
		if err != nil {
			return err
		}
		slices.SortStableFunc(entries, func(x, y api.EgressEntry) int { return x.Time.Compare(y.Time) })
		return table[api.EgressEntry]{
			headings: []string{"TIME", "VERDICT", "STATUS", "RULE", "ACTION", "METHOD", "HOST", "PATH"},
			row: func(e api.EgressEntry) []string {
				return []string{when(e.Time), e.Verdict, number(e.Status), e.Rule, e.ActionID, e.Method, e.Host, e.Path}
			},
		}.print(a, entries)
	})
}

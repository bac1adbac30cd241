package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) diff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B [--path PATH]",
		Short: "List what differs between two sessions or checkpoints",
		Long: `List the files and the proposals that differ between two sessions or checkpoints
of one lineage.

What is added is only in B, and what is removed is only in A. No session is woken.
If a session and a checkpoint share a name, write session:NAME or checkpoint:NAME.`,
		Example: `  cairn diff ready attempt-1
  cairn diff attempt-1 attempt-2 --path /srv/app`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			sessions, directive := a.complete(cmd.Context(), listers["SESSION"], args, typed)
			checkpoints, _ := a.complete(cmd.Context(), listers["CHECKPOINT"], args, typed)
			return append(sessions, checkpoints...), directive
		},
	}
	path := cmd.Flags().String("path", "", "only the files at or under this `PATH`")
	return a.command(cmd, 2, 2, func(ctx context.Context, args []string) error {
		diff, err := a.client.Diff(ctx, args[0], args[1], *path)
		if err != nil {
			return err
		}
		if diff.FilesTruncated {
			fmt.Fprintln(a.err, "cairn: the list of files stops at a limit, and more may differ: narrow it with --path")
		}
		if diff.ProposalsOmitted {
			fmt.Fprintln(a.err, "cairn: there are too many proposals to compare: use `cairn proposal list`")
		}
		if a.json {
			return a.printJSON(diff)
		}
		if err := a.printFileDiffs(diff); err != nil {
			return err
		}
		return a.printProposalDiffs(diff.Proposals)
	})
}

func (a *app) printFileDiffs(diff *api.Diff) error {
	if len(diff.Files) == 0 && !diff.FilesTruncated {
		return a.say("No files differ.")
	}
	return table[api.FileDiff]{
		headings: []string{"CHANGE", "WHAT", "PATH"},
		row:      func(f api.FileDiff) []string { return []string{string(f.Change), whatDiffers(f), f.Path} },
	}.print(a, diff.Files)
}

func whatDiffers(f api.FileDiff) string {
	switch {
	case f.A == nil && f.B != nil:
		return string(f.B.Type)
	case f.B == nil && f.A != nil:
		return string(f.A.Type)
	}
	return strings.Join(f.Fields, ",")
}

func (a *app) printProposalDiffs(diffs []api.ProposalDiff) error {
	if len(diffs) == 0 {
		return nil
	}
	fmt.Fprintln(a.out)
	side := func(p *api.Proposal) string {
		if p == nil {
			return ""
		}
		return p.ID + " " + string(p.State)
	}
	return table[api.ProposalDiff]{
		headings: []string{"CHANGE", "WHAT", "PROPOSAL", "IN A", "IN B"},
		row: func(d api.ProposalDiff) []string {
			p := cmp.Or(d.B, d.A, &api.Proposal{})
			write := strings.TrimSpace(p.Method + " " + p.Origin + p.Path + " " + p.Operation)
			return []string{string(d.Change), strings.Join(d.Fields, ","), write, side(d.A), side(d.B)}
		},
	}.print(a, diffs)
}

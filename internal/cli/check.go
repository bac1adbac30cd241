package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// finding is one thing that needs a person.
type finding struct {
	Kind    string `json:"kind"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Problem string `json:"problem"`
	Cause   string `json:"cause"`
}

type checkReport struct {
	Project     string         `json:"project"`
	Mode        api.VerifyMode `json:"mode"`
	Checkpoints int            `json:"checkpoints_checked"`
	Findings    []finding      `json:"findings"`
}

func (a *app) check() *cobra.Command {
	var full bool
	cmd := &cobra.Command{
		Use:   "check [--full]",
		Short: "Look for damaged checkpoints, sessions in trouble and actions in doubt",
		Long: `Look for damaged checkpoints, sessions that are crashed, held or in trouble, and
actions in doubt in the project. It changes nothing, wakes no session, and needs
only a read-only token.

It exits with 0 if all is well, 2 if it found something, and 1 if it could not look.`,
		Example: "  cairn check --project payments || notify-on-call",
	}
	cmd.Flags().BoolVar(&full, "full", false, "hash every byte, where the default trusts the last background scrub")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		report := checkReport{Project: a.client.Project(), Mode: api.VerifyQuick, Findings: []finding{}}
		if full {
			report.Mode = api.VerifyFull
		}
		a.client.OnUnreadable = func(u api.Unreadable) {
			report.Findings = append(report.Findings, finding{Kind: u.Kind, ID: u.ID, Problem: "unreadable", Cause: u.Cause})
		}
		for _, look := range []func(context.Context, *checkReport) error{a.checkCheckpoints, a.checkSessions, a.checkActions, a.checkQuarantine} {
			if err := look(ctx, &report); err != nil {
				return err
			}
		}
		if len(report.Findings) == 0 {
			return a.report(report, "Project %s is well: %s whole, no session crashed, held or in trouble, no action in doubt.", report.Project, count(report.Checkpoints, "checkpoint"))
		}
		if a.json {
			return exitError{code: exitDamaged, err: a.printJSON(report)}
		}
		return exitError{code: exitDamaged, err: table[finding]{
			headings: []string{"KIND", "NAME", "ID", "PROBLEM", "CAUSE"},
			row:      func(f finding) []string { return []string{f.Kind, f.Name, f.ID, f.Problem, f.Cause} },
		}.print(a, report.Findings)}
	})
}

func (a *app) checkCheckpoints(ctx context.Context, report *checkReport) error {
	checkpoints, err := a.client.Checkpoints.List(ctx)
	for _, c := range checkpoints {
		found, err := a.client.Verify(ctx, c.ID, report.Mode)
		switch {
		case api.HasCode(err, api.CodeNotFound), err == nil && found.Integrity == api.IntegrityDeleted:
			continue // it was deleted after the listing
		case err != nil:
			return err
		case found.Integrity != api.IntegrityOK:
			report.Findings = append(report.Findings, finding{"checkpoint", c.ID, c.Name, string(found.Integrity), found.Cause})
		}
		report.Checkpoints++
	}
	return err
}

func (a *app) checkSessions(ctx context.Context, report *checkReport) error {
	sessions, err := a.client.Sessions.List(ctx)
	for _, s := range sessions {
		report.Findings = append(report.Findings, sessionFindings(s)...)
	}
	return err
}

func (a *app) checkActions(ctx context.Context, report *checkReport) error {
	doubts, err := a.client.Actions(ctx, api.ActionFilter{State: api.ActionInDoubt})
	for _, d := range doubts {
		report.Findings = append(report.Findings, finding{"action", d.ID, fmt.Sprintf("%s %s%s", d.Method, d.Origin, d.Path), string(d.State), d.Detail})
	}
	return err
}

func (a *app) checkQuarantine(ctx context.Context, report *checkReport) error {
	q, err := a.client.Quarantine(ctx)
	if err == nil && q.Active {
		report.Findings = append(report.Findings, finding{Kind: "ledger", Problem: "quarantined", Cause: "every write is refused until `cairn ledger quarantine lift`"})
	}
	return err
}

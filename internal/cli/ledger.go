package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) ledger() *cobra.Command {
	return group("ledger", "See what agents have done outside, and settle holds and doubts",
		a.ledgerList(), a.ledgerShow(), a.ledgerWaive(), a.ledgerResolve(), a.ledgerRelease(), a.ledgerQuarantine())
}

func actionTable() table[api.Action] {
	return table[api.Action]{
		headings: []string{"ID", "STATE", "STATUS", "CREATED", "METHOD", "URL", "KEY"},
		row: func(x api.Action) []string {
			return []string{x.ID, string(x.State), number(x.Status), when(x.CreatedAt), x.Method, x.Origin + x.Path, x.Key}
		},
	}
}

func (a *app) ledgerList() *cobra.Command {
	var filter api.ActionFilter
	cmd := &cobra.Command{
		Use:     "list [--session SESSION] [--state STATE]",
		Aliases: []string{"ls"},
		Short:   "List actions, oldest first",
		Example: "  cairn ledger list --state in_doubt",
	}
	cmd.Flags().StringVar(&filter.Session, "session", "", "only those of this `SESSION` and the rest of its family")
	cmd.Flags().StringVar(&filter.Ledger, "ledger", "", "only those in this `LEDGER`")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only those in this `STATE`: sending, done, void or in_doubt")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		var v api.Validator
		api.OneOf(&v, "--state", filter.State, api.ActionSending, api.ActionDone, api.ActionVoid, api.ActionInDoubt)
		if err := v.Err(); err != nil {
			return err
		}
		actions, err := a.client.Actions(ctx, filter)
		if err != nil {
			return err
		}
		slices.SortStableFunc(actions, func(x, y api.Action) int { return x.CreatedAt.Compare(y.CreatedAt) })
		return actionTable().print(a, actions)
	})
}

func (a *app) ledgerShow() *cobra.Command {
	return a.command(&cobra.Command{Use: "show ID", Short: "Show an action"}, 1, 1, func(ctx context.Context, args []string) error {
		action, err := a.client.Action(ctx, args[0])
		if err != nil {
			return err
		}
		return a.show(action)
	})
}

func (a *app) ledgerWaive() *cobra.Command {
	var create api.WaiverCreate
	var session string
	cmd := &cobra.Command{
		Use:   "waive ID|--all --session SESSION",
		Short: "Let a session write although it missed an action",
		Long: `A session that missed an action, through a rollback or because a sibling made
it, is held from other writes to that service. A waiver lifts the hold. An
identical request still gets the recorded answer.`,
		Example: "  cairn ledger waive --all --session agent --reason 'the first charge was refunded'",
	}
	cmd.Flags().StringVar(&session, "session", "", "the `SESSION` that is held (required)")
	cmd.Flags().BoolVar(&create.All, "all", false, "waive every missed action that is not in doubt")
	cmd.Flags().StringVar(&create.Reason, "reason", "", "`TEXT` to record with the waiver")
	return a.command(cmd, 0, 1, func(ctx context.Context, args []string) error {
		if create.All == (len(args) == 1) {
			return usageError(cmd, "give either an action's ID or --all")
		}
		if session == "" {
			return usageError(cmd, "--session is required")
		}
		if !create.All {
			create.ActionID = args[0]
		}
		waived, err := a.client.Waive(ctx, session, create)
		if err != nil {
			return err
		}
		if err := a.say("Waived %s for session %s.", count(len(waived), "action"), session); err != nil || (len(waived) == 0 && !a.json) {
			return err
		}
		return actionTable().print(a, waived)
	})
}

func (a *app) ledgerResolve() *cobra.Command {
	var resolve api.ActionResolve
	var didNotHappen bool
	var responseFile string
	cmd := &cobra.Command{
		Use:   "resolve ID --happened [--response FILE] | --did-not-happen",
		Short: "Say what became of an action that is in doubt",
		Long: `Say what became of an action that is in doubt, once you have asked the service.

If it did not happen, the agent's next attempt is sent. If it happened, that
attempt gets the response that you supply, or else is told that it has happened.`,
		Example: `  cairn ledger resolve ID --happened --response charge.json
  cairn ledger resolve ID --did-not-happen --reason 'not in the dashboard'`,
	}
	cmd.Flags().BoolVar(&resolve.Happened, "happened", false, "the service did act")
	cmd.Flags().BoolVar(&didNotHappen, "did-not-happen", false, "the service did not act")
	cmd.Flags().StringVar(&responseFile, "response", "", "a `FILE`, or -, with a whole HTTP response, or only the body of a 200")
	cmd.Flags().StringVar(&resolve.Reason, "reason", "", "`TEXT` to record with the resolution")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) (err error) {
		if resolve.Happened == didNotHappen {
			return usageError(cmd, "give either --happened or --did-not-happen")
		}
		if cmd.Flags().Changed("response") {
			if resolve.Response, err = a.readResponse(ctx, responseFile); err != nil {
				return err
			}
		}
		if err := resolve.Validate(); err != nil {
			return err
		}
		action, err := a.client.ResolveAction(ctx, args[0], resolve)
		if err != nil {
			return err
		}
		return a.report(action, "Action %s is now %s.", action.ID, action.State)
	})
}

func (a *app) ledgerRelease() *cobra.Command {
	cmd := &cobra.Command{Use: "release ID", Short: "Free a finished action's declared key, so that it can happen again"}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		action, err := a.client.ReleaseAction(ctx, args[0])
		if err != nil {
			return err
		}
		return a.report(action, "Released the key of action %s.", action.ID)
	})
}

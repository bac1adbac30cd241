package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) ledger() *cobra.Command {
	return group("ledger", "See what agents have done outside, and settle holds and doubts",
		a.ledgerList(), a.ledgerHolds(), a.ledgerShow(), a.ledgerWaive(), a.ledgerResolve(), a.ledgerRelease(), a.ledgerQuarantine())
}

func actionTable() table[api.Action] {
	return table[api.Action]{
		headings: []string{"ID", "STATE", "STATUS", "CREATED", "METHOD", "URL", "KEY"},
		row: func(x api.Action) []string {
			return []string{x.ID, string(x.State), number(x.Status), when(x.CreatedAt), x.Method, x.Origin + x.Path, x.Key}
		},
	}
}

// markedActionTable adds the session that made each action, and the mark of the
// session that the list is for.
func (a *app) markedActionTable(ctx context.Context) table[api.Action] {
	plain, session := actionTable(), namer(ctx, a.client.Sessions)
	return table[api.Action]{
		headings: append(plain.headings, "SESSION", "MARK"),
		row:      func(x api.Action) []string { return append(plain.row(x), session(x.SessionID), string(x.Mark)) },
	}
}

func (a *app) ledgerList() *cobra.Command {
	var filter api.ActionFilter
	cmd := &cobra.Command{
		Use:     "list [--session SESSION] [--state STATE]",
		Aliases: []string{"ls"},
		Short:   "List actions, oldest first",
		Long: `List actions, oldest first. With --session, each has the session that made it, and
a mark that says what the session you named knows of it:

  seen     it has had the answer
  awaited  it is sending the request now
  missed   it has not had the answer
  told     it was told of a doubt, or that the action had happened
  waived   it may write although it missed the action`,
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
		if filter.Session != "" {
			return a.markedActionTable(ctx).print(a, actions)
		}
		return actionTable().print(a, actions)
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
identical request still gets the recorded answer.

--all passes over actions in doubt, and exits with 2 if one still holds the session.`,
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
		if len(waived) > 0 || a.json {
			err = errors.Join(a.say("Waived %s for session %s.", count(len(waived), "action"), session), actionTable().print(a, waived))
		}
		if err == nil && create.All {
			err = a.checkLifted(ctx, session)
		}
		if err == nil && len(waived) == 0 {
			err = a.say("Nothing holds session %s, so nothing was waived.", session)
		}
		return err
	})
}

func (a *app) ledgerResolve() *cobra.Command {
	var resolve api.ActionResolve
	var didNotHappen bool
	var responseFile string
	cmd := &cobra.Command{
		Use:   "resolve ID --happened [--response FILE] | --did-not-happen [--correct]",
		Short: "Say what became of an action that is in doubt",
		Long: `Say what became of an action that is in doubt, once you have asked the service.

If it did not happen, the agent's next attempt is sent. If it happened, that
attempt gets the response that you supply, or else is told that it has happened.

To take back a mistake, resolve the action again with --correct.`,
		Example: `  cairn ledger resolve ID --happened --response charge.json
  cairn ledger resolve ID --did-not-happen --reason 'not in the dashboard'`,
	}
	cmd.Flags().BoolVar(&resolve.Happened, "happened", false, "the service did act")
	cmd.Flags().BoolVar(&didNotHappen, "did-not-happen", false, "the service did not act")
	cmd.Flags().BoolVar(&resolve.Correct, "correct", false, "replace an earlier resolution that was a mistake")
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
		return a.report(action, "Action %s is now %s.%s", action.ID, action.State, aftermath(action, resolve))
	})
}

// aftermath says what a correction leaves for the operator to know or to do.
func aftermath(action *api.Action, resolve api.ActionResolve) string {
	switch {
	case !resolve.Correct || len(action.EarlierResolutions) == 0:
		return ""
	case action.State == api.ActionVoid:
		return " An agent that was told that it happened still believes so: tell it, or roll it back."
	case action.Corrects != "" && !action.EarlierResolutions[len(action.EarlierResolutions)-1].Happened:
		return " It stands for " + action.Corrects + ", and holds each session of its family until that repeats the request or has it waived."
	}
	return " An agent that has had an earlier response keeps it."
}

func (a *app) ledgerRelease() *cobra.Command {
	cmd := &cobra.Command{Use: "release ID", Short: "Free a finished action's declared key, so that it can happen again"}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		action, err := a.client.ReleaseAction(ctx, args[0])
		if err != nil {
			return err
		}
		if action.Key == "" {
			return a.report(action, "Released action %s: an agent that was told that it had happened may make the request afresh.", action.ID)
		}
		return a.report(action, "Released the key of action %s.", action.ID)
	})
}

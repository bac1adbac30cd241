package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) ledgerHolds() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "holds SESSION",
		Short: "List the actions that hold a session's writes, and how to lift them",
		Long: `List the actions that hold a session's writes, whether or not it has tried one
yet. Each holds other writes to its own service, until the agent repeats it and
gets its answer, or it is waived.

If a write has been held, it also says how that differs from the nearest action.`,
		Example: "  cairn ledger holds agent",
	}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		holders, err := a.holders(ctx, args[0])
		if err != nil {
			return err
		}
		if len(holders) == 0 {
			return a.report(holders, "Nothing holds session %s.", args[0])
		}
		return errors.Join(a.markedActionTable(ctx).print(a, holders), a.sayDifferences(ctx, args[0]), a.sayWaysOut(holders, args[0]))
	})
}

func (a *app) sayDifferences(ctx context.Context, session string) error {
	if a.json {
		return nil
	}
	s, err := a.client.Sessions.Get(ctx, session)
	if err != nil {
		return err
	}
	for _, h := range s.Holds {
		for _, line := range differenceLines(h) {
			err = errors.Join(err, a.say("%s", line))
		}
	}
	return err
}

func differenceLines(h api.Hold) []string {
	d := h.Nearest
	if d == nil || d.Summary() == "" {
		return nil
	}
	lines := []string{fmt.Sprintf("The held %s %s%s differs from %s in %s. See that action: cairn ledger show %[4]s", h.Method, h.Origin, h.Path, d.ActionID, d.Summary())}
	// Otherwise ignoring the fields would not make the two match.
	if len(d.Parts) == 0 && d.MoreFields == 0 {
		lines = append(lines, `If both mean the same, this in the route makes such writes match from now on: ignore = ["`+strings.Join(d.Fields, `", "`)+`"]`)
	}
	return lines
}

func (a *app) sayWaysOut(holders []api.Action, session string) (err error) {
	for _, way := range waysOut(holders, session) {
		err = errors.Join(err, a.say("%s", way))
	}
	return err
}

func (a *app) holders(ctx context.Context, session string) ([]api.Action, error) {
	return a.client.Actions(ctx, api.ActionFilter{Session: session, Holding: true})
}

// waysOut has a sentence for each state that some of the holders are in.
func waysOut(holders []api.Action, session string) (ways []string) {
	for _, way := range []struct {
		state api.ActionState
		text  string
	}{
		{api.ActionDone, "The agent can repeat an action that is done, to get its answer. Or waive them: cairn ledger waive --all --session " + session},
		{api.ActionInDoubt, "Ask the service about an action in doubt, then resolve it: cairn ledger resolve ID --happened (or --did-not-happen)"},
		{api.ActionSending, "Wait for the result of an action that is being sent."},
	} {
		if slices.ContainsFunc(holders, func(x api.Action) bool { return x.State == way.state }) {
			ways = append(ways, way.text)
		}
	}
	return ways
}

// checkLifted fails if a session is still held after all that can be has been waived.
func (a *app) checkLifted(ctx context.Context, session string) error {
	holders, err := a.holders(ctx, session)
	if err != nil {
		return err
	}
	// One that is done has come about since the waiver.
	holders = slices.DeleteFunc(holders, func(x api.Action) bool { return x.State == api.ActionDone })
	if len(holders) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("session %s is still held by %s of unknown outcome:", session, count(len(holders), "action"))}
	for _, x := range holders {
		lines = append(lines, printable(fmt.Sprintf("  %s  %s  %s %s%s", x.ID, x.State, x.Method, x.Origin, x.Path)))
	}
	return exitError{code: exitDamaged, err: errors.New(strings.Join(append(lines, waysOut(holders, session)...), "\n"))}
}

// hintAtHolds follows a table of sessions. It is on standard error, so that the
// table can still be read by a program.
func (a *app) hintAtHolds(sessions []api.Session) {
	for _, s := range sessions {
		if len(s.Holds) > 0 && !a.json {
			fmt.Fprintf(a.err, "Session %s has writes held: see `cairn ledger holds %[1]s`.\n", s.Name)
		}
	}
}

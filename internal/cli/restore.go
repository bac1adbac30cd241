package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) restore() *cobra.Command {
	var create api.RestoreCreate
	cmd := &cobra.Command{
		Use:   "restore SESSION CHECKPOINT [--waive] [--discard] [--from-disk]",
		Short: "Roll a session back to a checkpoint",
		Long: `Roll a session's memory and disk back to a checkpoint. The state that it
leaves goes to the trash as a checkpoint, so a rollback can be taken back.

The outside world is not rolled back, so this lists the actions not undone. If
the agent repeats one, it gets the recorded answer. A different write to the
same service is held until those actions are waived. With --waive, it names any
action in doubt that still holds the session.`,
		Example: "  cairn restore agent ready",
	}
	cmd.Flags().BoolVar(&create.Waive, "waive", false, "waive the actions not undone, except those in doubt")
	cmd.Flags().BoolVar(&create.Discard, "discard", false, "keep nothing of the present state, as for a guest that cannot be captured")
	cmd.Flags().BoolVar(&create.FromDisk, "from-disk", false, "boot the checkpoint's disk, on any host, and leave its memory out")
	return a.command(cmd, 2, 2, func(ctx context.Context, args []string) error {
		create.CheckpointID = args[1]
		restore, err := a.client.Restore(ctx, args[0], create)
		if err != nil {
			return err
		}
		if err := a.printRestore(restore, args[0], create); err != nil || !create.Waive {
			return err
		}
		// The rollback has worked, so this is a warning, and the exit code is 0.
		if err := a.checkLifted(ctx, args[0]); err != nil {
			still, _ := errors.AsType[exitError](err)
			return exitError{err: cmp.Or(still.err, err)}
		}
		return nil
	})
}

func (a *app) printRestore(restore *api.Restore, session string, create api.RestoreCreate) error {
	if err := a.report(restore, "Restored session %s to checkpoint %s.", session, create.CheckpointID); err != nil || a.json {
		return err
	}
	if restore.SafetyCheckpointID != "" {
		if err := a.say("The state that it left is checkpoint %s, in the trash.", restore.SafetyCheckpointID); err != nil {
			return err
		}
	}
	return a.printNotUndone(restore, session, create.Waive)
}

func (a *app) printNotUndone(restore *api.Restore, session string, waived bool) error {
	if restore.ActionsNotUndoneCount == 0 {
		return a.say("The guest has missed no action.")
	}
	if err := a.say("%s not undone:", count(restore.ActionsNotUndoneCount, "action")); err != nil {
		return err
	}
	if err := actionTable().print(a, restore.ActionsNotUndone); err != nil {
		return err
	}
	if more := restore.ActionsNotUndoneCount - len(restore.ActionsNotUndone); more > 0 {
		if err := a.say("For the other %d, see `cairn ledger list --session %s`.", more, session); err != nil {
			return err
		}
	}
	if waived {
		return a.say("They are waived, except any whose outcome is unknown.")
	}
	return a.sayWaysOut(restore.ActionsNotUndone, session)
}

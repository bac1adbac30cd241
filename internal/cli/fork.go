package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxForks only catches a slip of the finger. hostd knows the real capacity.
const maxForks = 10000

func (a *app) fork() *cobra.Command {
	var create api.SessionCreate
	var flags startFlags
	var howMany int
	cmd := &cobra.Command{
		Use:   "fork CHECKPOINT --name NAME [--count K] [--policy POLICY] [--ledger-mode MODE]",
		Short: "Start sessions that carry on from a checkpoint",
		Long: `Start sessions that carry on from a checkpoint, each with its memory,
processes and disk, and with an identity of its own.

In the shared ledger mode, a fork joins its source's family: if several try the
same action, it happens once. In the independent mode each fork really acts.`,
		Example: `  cairn fork ready --name retry
  cairn fork ready --name trial --count 8 --ledger-mode independent`,
	}
	cmd.Flags().StringVar(&create.Name, "name", "", "the fork's `NAME` (required)")
	cmd.Flags().IntVar(&howMany, "count", 0, "make `K` forks, named NAME-1 to NAME-K")
	cmd.Flags().StringVar((*string)(&create.LedgerMode), "ledger-mode", string(api.LedgerShared), "the `MODE`: shared or independent")
	flags.register(cmd, "its source's")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		numbered := cmd.Flags().Changed("count")
		if create.Name == "" {
			return usageError(cmd, "--name is required")
		}
		if numbered && (howMany < 1 || howMany > maxForks) {
			return usageError(cmd, "--count %d is not between 1 and %d", howMany, maxForks)
		}
		if err := flags.apply(cmd, &create); err != nil {
			return err
		}
		// By ID, so that all forks are of one checkpoint even if it is replaced.
		checkpoint, err := a.client.Checkpoints.Get(ctx, args[0])
		if err != nil {
			return err
		}
		create.CheckpointID = checkpoint.ID
		if numbered {
			return a.forkMany(ctx, create, howMany)
		}
		forks, err := a.startAll(ctx, create, []string{create.Name})
		if err != nil {
			return err
		}
		return a.reportSession(&forks[0])
	})
}

func (a *app) forkMany(ctx context.Context, create api.SessionCreate, howMany int) error {
	names := make([]string, howMany)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", create.Name, i+1)
	}
	if err := api.ValidateName(names[howMany-1]); err != nil {
		return err
	}
	forks, err := a.startAll(ctx, create, names)
	if len(forks) == 0 {
		return err
	}
	if err != nil {
		err = fmt.Errorf("%d of the %d forks started, and they are kept: %w", len(forks), howMany, err)
	}
	return errors.Join(a.sessionTable(ctx).print(a, forks), err)
}

// startAll asks for all before it waits for any, and stops asking at the first
// refusal. It returns those that started.
func (a *app) startAll(ctx context.Context, create api.SessionCreate, names []string) ([]api.Session, error) {
	var ids []string
	var errs []error
	for _, name := range names {
		create.Name = name
		session, err := a.client.Sessions.Create(ctx, create)
		if err != nil {
			errs = append(errs, err)
			break
		}
		ids = append(ids, session.ID)
	}
	var started []api.Session
	for _, id := range ids {
		session, err := a.client.WaitSession(ctx, id)
		if err == nil {
			started = append(started, *session)
			continue
		}
		errs = append(errs, err)
		if ctx.Err() != nil {
			break
		}
	}
	return started, errors.Join(errs...)
}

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
	var source string
	var untilDurable bool
	cmd := &cobra.Command{
		Use:   "fork CHECKPOINT --name NAME [--count K] [--policy POLICY] [--ledger-mode MODE] [--from-disk]",
		Short: "Start sessions that carry on from a checkpoint",
		Long: `Start sessions that carry on from a checkpoint, each with its memory,
processes and disk, and with an identity of its own.

In the shared ledger mode, a fork joins its source's family: if several try the
same action, it happens once. In the independent mode each fork really acts.

With --from-session in place of CHECKPOINT, the session is captured and its forks
start at once, on its host. They are durable when that capture has reached the store.

With --from-disk, a fork boots the disk, which works on any host. It has the files,
but no memory or processes. A write that it repeats gets the recorded answer.`,
		Example: `  cairn fork ready --name retry
  cairn fork ready --name trial --count 8 --ledger-mode independent
  cairn fork --from-session agent --name try --count 3`,
	}
	cmd.Flags().StringVar(&create.Name, "name", "", "the fork's `NAME` (required)")
	cmd.Flags().IntVar(&howMany, "count", 0, "make `K` forks, named NAME-1 to NAME-K")
	cmd.Flags().StringVar((*string)(&create.LedgerMode), "ledger-mode", string(api.LedgerShared), "the `MODE`: shared or independent")
	cmd.Flags().StringVar(&source, "from-session", "", "fork this `SESSION` as it is now, in place of a checkpoint")
	cmd.Flags().BoolVar(&untilDurable, "wait-durable", false, "with --from-session, return only once the forks are durable")
	cmd.Flags().BoolVar(&create.FromDisk, "from-disk", false, "boot its disk, on any host, and leave its memory out")
	flags.register(cmd, "its source's")
	return a.command(cmd, 0, 1, func(ctx context.Context, args []string) error {
		numbered := cmd.Flags().Changed("count")
		if (source == "") == (len(args) == 0) {
			return usageError(cmd, "give either a CHECKPOINT or --from-session")
		}
		if create.Name == "" {
			return usageError(cmd, "--name is required")
		}
		if numbered && (howMany < 1 || howMany > maxForks) {
			return usageError(cmd, "--count %d is not between 1 and %d", howMany, maxForks)
		}
		if err := flags.apply(cmd, &create); err != nil {
			return err
		}
		if source != "" {
			return a.forkLive(ctx, source, api.ForkCreate{SessionCreate: create, Count: howMany}, untilDurable)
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
	return a.reportForks(ctx, forks, howMany, err)
}

func (a *app) reportForks(ctx context.Context, forks []api.Session, howMany int, err error) error {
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
	started, err := waitAll(ctx, ids, a.client.WaitSession)
	return started, errors.Join(append(errs, err)...)
}

// waitAll returns the sessions for which wait succeeds.
func waitAll(ctx context.Context, ids []string, wait func(context.Context, string) (*api.Session, error)) ([]api.Session, error) {
	var errs []error
	var started []api.Session
	for _, id := range ids {
		session, err := wait(ctx, id)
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

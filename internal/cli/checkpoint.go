package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) checkpoint() *cobra.Command {
	checkpoints := func() client.Collection[api.Checkpoint, api.CheckpointCreate, api.CheckpointUpdate] {
		return a.client.Checkpoints
	}
	return group("checkpoint", "Capture sessions, and look after the captures",
		a.checkpointCreate(), a.checkpointList(), showCommand(a, "checkpoint", checkpoints), a.checkpointVerify(),
		warmCommand(a, "checkpoint", checkpoints, func(warm *int) api.CheckpointUpdate { return api.CheckpointUpdate{Warm: warm} }),
		deleteCommand(a, "checkpoint", checkpoints, "It stays in the trash for 7 days", a.checkpointOutcome), a.checkpointUndelete())
}

func (a *app) checkpointCreate() *cobra.Command {
	var create api.CheckpointCreate
	var labels []string
	cmd := &cobra.Command{
		Use:   "create SESSION [--name NAME] [--keep N] [--warm K]",
		Short: "Capture a session, which runs on",
		Example: `  cairn checkpoint create agent --name ready
  cairn checkpoint create agent --keep 5      # at every step, keeping the last five`,
	}
	cmd.Flags().StringVar(&create.Name, "name", "", "the checkpoint's `NAME` (default a made-up one)")
	cmd.Flags().IntVar(&create.Keep, "keep", 0, "then purge all but the latest `N` of the session's unnamed checkpoints")
	cmd.Flags().IntVar(&create.Warm, "warm", 0, warmUsage)
	cmd.Flags().StringArrayVar(&labels, "label", nil, "a label, as `KEY=VALUE` (repeatable)")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) (err error) {
		if cmd.Flags().Changed("keep") && create.Keep < 1 {
			return usageError(cmd, "--keep must be at least 1")
		}
		create.SessionID = args[0]
		if create.Labels, err = pairs("label", labels); err != nil {
			return err
		}
		c, err := a.client.Checkpoints.Create(ctx, create)
		if err != nil {
			return err
		}
		return a.report(c, "Captured checkpoint %s (%s): %s changed, and the workload paused for %d ms.", c.Name, c.ID, mebibytes(c.ChangedBytes), c.PauseMillis)
	})
}

func (a *app) checkpointList() *cobra.Command {
	cmd := &cobra.Command{Use: "list [--session SESSION] [--deleted] [--automatic]", Aliases: []string{"ls"}, Short: "List checkpoints, oldest first"}
	filter := newListFlags(cmd)
	filter.addDescent()
	cmd.Flags().StringVar(&filter.Session, "session", "", "only those captured from this `SESSION`")
	cmd.Flags().BoolVar(&filter.Deleted, "deleted", false, "list the trash instead")
	cmd.Flags().BoolVar(&filter.Automatic, "automatic", false, "list the recovery points instead")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		checkpoints, err := findAll(ctx, filter, a.client.Checkpoints.Find, oldestFirst)
		if err != nil {
			return err
		}
		session := namer(ctx, a.client.Sessions)
		t := table[api.Checkpoint]{headings: []string{"NAME", "ID", "SESSION", "CHANGED", "STORED", "CREATED"}}
		if filter.Deleted {
			t.headings = append(t.headings, "DELETED")
		}
		t.row = func(c api.Checkpoint) []string {
			row := []string{c.Name, c.ID, session(c.CapturedFrom), mebibytes(c.ChangedBytes), mebibytes(c.StoredBytes), when(c.CreatedAt), when(c.DeletedAt)}
			return row[:len(t.headings)]
		}
		return t.print(a, checkpoints)
	})
}

func (a *app) checkpointVerify() *cobra.Command {
	var quick bool
	cmd := &cobra.Command{
		Use:   "verify CHECKPOINT [--quick]",
		Short: "Check that a checkpoint can be restored",
		Long:  "Hash every byte of a checkpoint, and check that it can be restored.\nThe exit code is 2 if it cannot.",
	}
	cmd.Flags().BoolVar(&quick, "quick", false, "only check that everything is present")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		mode := api.VerifyFull
		if quick {
			mode = api.VerifyQuick
		}
		stop := a.spin("Verifying checkpoint " + args[0])
		found, err := a.client.Verify(ctx, args[0], mode)
		stop()
		if err != nil {
			return err
		}
		if err := a.report(found, "Checkpoint %s is %s (%s check).", args[0], found.Integrity, found.Mode); err != nil || found.Integrity == api.IntegrityOK {
			return err
		}
		return exitError{code: exitDamaged, err: fmt.Errorf("checkpoint %q cannot be restored: %s", args[0], found.Cause)}
	})
}

func (a *app) checkpointUndelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undelete CHECKPOINT",
		Short: "Take a checkpoint out of the trash",
		Long:  "Take a checkpoint out of the trash. A name means the latest one that had it.\n`cairn checkpoint list --deleted` shows what is there.",
	}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		c, err := a.client.Undelete(ctx, args[0])
		if err != nil {
			return err
		}
		return a.report(c, "Undeleted checkpoint %s (%s).", c.Name, c.ID)
	})
}

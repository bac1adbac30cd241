package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) backup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE [-- COMMAND...]",
		Short: "Save the catalog and the ledger to a file, and hold collection off while you copy the store",
		Long: `Save the whole cluster's catalog and ledger to FILE, and then run COMMAND, which
should copy the store. Until it ends, collection deletes nothing that FILE
needs. FILE is replaced only if all went well. Sessions keep running.

FILE holds no snapshot data and no key. Load it with ` + "`hostd restore`.",
		Example: "  cairn backup /backups/cairn.jsonl.gz -- rsync -a /var/lib/cairn/store/ /backups/store/",
	}
	return a.command(cmd, 1, many, func(ctx context.Context, args []string) error {
		if len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
			return usageError(cmd, "put -- between FILE and the command")
		}
		path, argv := args[0], args[1:]
		var copyStore func(context.Context) error
		if len(argv) > 0 {
			copyStore = func(ctx context.Context) error {
				run := exec.CommandContext(ctx, argv[0], argv[1:]...)
				run.Stdin, run.Stdout, run.Stderr = a.in, a.err, a.err
				if err := run.Run(); err != nil {
					return fmt.Errorf("%s failed, so %s was not written: %w", argv[0], path, err)
				}
				return nil
			}
		}
		file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		if err := errors.Join(a.client.Backup(ctx, file, copyStore), file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := os.Rename(file.Name(), path); err != nil {
			return err
		}
		also := "the store and the cluster key"
		if copyStore != nil {
			also = "the cluster key"
		}
		return a.report(map[string]string{"file": path}, "Wrote %s. A restore also needs a copy of %s.", path, also)
	})
}

func (a *app) ledgerQuarantine() *cobra.Command {
	command := func(use, short string, call func(context.Context) (*api.Quarantine, error)) *cobra.Command {
		return a.command(&cobra.Command{Use: use, Short: short}, 0, 0, func(ctx context.Context, _ []string) error {
			q, err := call(ctx)
			if err != nil {
				return err
			}
			if !q.Active {
				return a.report(q, "The ledger is not in quarantine.")
			}
			return a.report(q, "The ledger is in quarantine, and refuses every write. It was imposed by %s at %s.", q.By, when(q.At))
		})
	}
	set := func(active bool) func(context.Context) (*api.Quarantine, error) {
		return func(ctx context.Context) (*api.Quarantine, error) { return a.client.SetQuarantine(ctx, active) }
	}
	return group("quarantine", "Refuse all writes in the cluster, as after restoring a backup",
		command("show", "Say whether writes are refused", func(ctx context.Context) (*api.Quarantine, error) { return a.client.Quarantine(ctx) }),
		command("impose", "Refuse every ledgered write", set(true)),
		command("lift", "Allow writes again, once what was sent since the backup cannot be repeated", set(false)))
}

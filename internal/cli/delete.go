package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// deleteCommand goes on past a failure, as rm does. outcome is given the object
// as it was before, and says what became of it.
func deleteCommand[T, C, U any, P named[T]](a *app, kind string, from collection[T, C, U], help string, outcome func(context.Context, *T) (string, error)) *cobra.Command {
	var purge bool
	cmd := &cobra.Command{
		Use:     fmt.Sprintf("delete %s... [--purge]", strings.ToUpper(kind)),
		Aliases: []string{"rm"},
		Short:   "Delete a " + kind + ", by way of the trash",
		Long:    fmt.Sprintf("Delete a %s and free its name. %s,\nunless you give --purge or its on_destroy is purge.", kind, help),
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "put nothing in the trash")
	one := func(ctx context.Context, ref string) error {
		remove := from().Delete
		if purge {
			remove = from().Purge
		}
		before, err := from().Get(ctx, ref)
		if err != nil {
			// The read only serves the message, so the delete has the last word.
			if err := remove(ctx, ref); err != nil {
				return err
			}
			return a.say("Deleted %s %s.", kind, ref)
		}
		if err := remove(ctx, P(before).Metadata().ID); err != nil || a.json {
			return err
		}
		said, err := outcome(ctx, before)
		if err != nil {
			said = fmt.Sprintf("Deleted %s %s. The trash could not be read: %v", kind, ref, err)
		}
		return a.say("%s", said)
	}
	return a.command(cmd, 1, many, func(ctx context.Context, args []string) (err error) {
		for _, ref := range args {
			err = errors.Join(err, one(ctx, ref))
		}
		return err
	})
}

func inTrashUntil(c *api.Checkpoint) string {
	return "in the trash until " + when(c.DeletedAt.Add(api.TrashRetention))
}

func purged(kind, name string, onDestroy api.OnDestroy) string {
	if onDestroy == api.OnDestroyPurge {
		return fmt.Sprintf("Purged %s %s, as its on_destroy asks.", kind, name)
	}
	return fmt.Sprintf("Purged %s %s.", kind, name)
}

func (a *app) checkpointOutcome(ctx context.Context, before *api.Checkpoint) (string, error) {
	after, err := a.client.Checkpoints.Get(ctx, before.ID)
	switch {
	case api.HasCode(err, api.CodeNotFound):
		return purged("checkpoint", before.Name, before.OnDestroy), nil
	case err != nil:
		return "", err
	case !before.DeletedAt.IsZero():
		return fmt.Sprintf("Checkpoint %s was already %s. --purge removes it now.", before.Name, inTrashUntil(after)), nil
	}
	return fmt.Sprintf("Deleted checkpoint %s. It stays %s.", before.Name, inTrashUntil(after)), nil
}

func (a *app) sessionOutcome(ctx context.Context, s *api.Session) (string, error) {
	trash, err := a.client.FindCheckpoints(ctx, client.CheckpointFilter{Session: s.ID, Deleted: true})
	return describeEnd(s, trash), err
}

// describeEnd says what the trash has of a session that has just been deleted.
func describeEnd(s *api.Session, trash []api.Checkpoint) string {
	var last *api.Checkpoint
	for _, c := range trash {
		// A last checkpoint is made in the trash. So is a rollback's, under a name of its own.
		if c.DeletedAt.Equal(c.CreatedAt) && !strings.HasPrefix(c.Name, "before-restore-") && (last == nil || c.CreatedAt.After(last.CreatedAt)) {
			last = &c
		}
	}
	deleted := fmt.Sprintf("Deleted session %s.", s.Name)
	ended := s.State == api.SessionExpired || s.State == api.SessionFailed
	if ended {
		deleted = fmt.Sprintf("Deleted session %s, which had already %s.", s.Name, s.State)
	}
	switch {
	case last == nil && ended:
		return deleted + " The trash has no last checkpoint of it."
	case last == nil:
		return purged("session", s.Name, s.OnDestroy) + " It left no last checkpoint."
	case last.DiskOnly:
		return fmt.Sprintf("%s Its disk, without its memory, stays %s, as checkpoint %s.", deleted, inTrashUntil(last), last.ID)
	case last.ChangedBytes == 0 && (s.State == api.SessionRunning || s.State == api.SessionCrashed):
		// A guest that has run has changed something, so this was not captured from it.
		return fmt.Sprintf("%s Only its last stored snapshot could be kept, which stays %s, as checkpoint %s.", deleted, inTrashUntil(last), last.ID)
	}
	return fmt.Sprintf("%s Its last checkpoint, %s, stays %s.", deleted, last.ID, inTrashUntil(last))
}

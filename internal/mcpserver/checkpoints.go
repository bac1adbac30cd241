package mcpserver

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

type checkpointInput struct {
	Target
	Naming
}

// Source is the arguments that say what a session carries on from.
type Source struct {
	Checkpoint string `json:"checkpoint" jsonschema:"The checkpoint's name or ID"`
	FromDisk   bool   `json:"from_disk,omitempty" jsonschema:"Boot the checkpoint's files, without its memory and processes. For one that is refused as incompatible or damaged"`
}

type forkInput struct {
	Source
	Naming
}

type rollbackInput struct {
	Target
	Source
}

type rollbackOutput struct {
	NotUndone      []action `json:"actions_not_undone" jsonschema:"Writes to outside services that the session no longer remembers"`
	NotUndoneCount int      `json:"actions_not_undone_count"`
	Truncated      bool     `json:"truncated,omitempty"`
	SavedAs        string   `json:"saved_as,omitempty" jsonschema:"The checkpoint in the trash that has the state that was left, for a person to undelete"`
}

func (s *server) offerCheckpoints() {
	offer(s, "checkpoint", changes, "Save a session's memory, processes and disk. The session carries on.", s.checkpoint)
	offer(s, "fork", changes|reachesOut, "Start a new session that carries on from a checkpoint. It has its source's policy, and shares its actions: "+
		"if both make the same write to an outside service, that happens once.", func(ctx context.Context, in forkInput) (object, error) {
		return s.create(ctx, api.SessionCreate{Naming: in.naming(), CheckpointID: in.Checkpoint, FromDisk: in.FromDisk, LedgerMode: api.LedgerShared})
	})
	offer(s, "rollback", changes|destroys|reachesOut, "Return a session's memory, processes and disk to a checkpoint. Its writes to outside services are not undone, "+
		"and the result lists them. Repeating one exactly gets its recorded answer. Until then, other writes to that service may be held.", s.rollback)
}

func (s *server) checkpoint(ctx context.Context, in checkpointInput) (object, error) {
	checkpoint, err := s.Client.Checkpoints.Create(ctx, api.CheckpointCreate{Naming: in.naming(), SessionID: in.Session})
	if err != nil {
		return object{}, err
	}
	return checkpointOf(*checkpoint), nil
}

func (s *server) rollback(ctx context.Context, in rollbackInput) (rollbackOutput, error) {
	restore, err := s.Client.Restore(ctx, in.Session, api.RestoreCreate{CheckpointID: in.Checkpoint, FromDisk: in.FromDisk})
	if err != nil {
		return rollbackOutput{}, err
	}
	listed := some(restore.ActionsNotUndone, actionOf)
	return rollbackOutput{
		NotUndone: listed, NotUndoneCount: restore.ActionsNotUndoneCount, Truncated: len(listed) < restore.ActionsNotUndoneCount, SavedAs: restore.SafetyCheckpointID,
	}, nil
}

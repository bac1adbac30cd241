package checkpoint

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// ToResume returns the newest state on a session's own timeline that is not damaged. That is a checkpoint of
// its latest execution or else, as nil, the session's own snapshot. If that is damaged too, it is a checkpoint
// that led up to it. With none, it is nil all the same, and the start says what is wrong.
func (k *Keeper) ToResume(ctx context.Context, s *catalog.Session, mode api.VerifyMode) (*catalog.Checkpoint, error) {
	c, err := k.newestSound(ctx, s, mode, func(c *catalog.Checkpoint) bool { return c.Epoch == s.Epoch })
	if c != nil || err != nil {
		return c, err
	}
	if sound, err := k.isSound(ctx, &catalog.Checkpoint{Meta: catalog.Meta{ID: s.ID}, Snapshot: s.Snapshot}, mode); sound || err != nil {
		return nil, err
	}
	digest := s.Snapshot.Digest()
	origin, err := k.newest(ctx, catalog.Query{Project: s.Project, SessionID: s.ID}, func(c *catalog.Checkpoint) bool { return c.Digest == digest })
	if origin == nil || err != nil {
		return nil, err
	}
	return k.newestSound(ctx, s, mode, func(c *catalog.Checkpoint) bool {
		return c.Epoch == origin.Epoch && c.CreatedAt.Before(origin.CreatedAt)
	})
}

func (k *Keeper) newestSound(ctx context.Context, s *catalog.Session, mode api.VerifyMode, match func(*catalog.Checkpoint) bool) (*catalog.Checkpoint, error) {
	for c, err := range k.Catalog.Checkpoints.Select(ctx, catalog.Query{Project: s.Project, SessionID: s.ID, Trash: catalog.NoTrash, NewestFirst: true}, k.Tasks.PassOver) {
		if err != nil {
			return nil, err
		}
		if !c.InStore() || !match(c) {
			continue
		}
		if sound, err := k.isSound(ctx, c, mode); sound || err != nil {
			return c, err
		}
	}
	return nil, nil
}

// isSound is true also of what no host can run just now: an older state would fare no better.
func (k *Keeper) isSound(ctx context.Context, c *catalog.Checkpoint, mode api.VerifyMode) (bool, error) {
	integrity, cause, err := k.Inspect(ctx, c, mode)
	if integrity == api.IntegrityCorrupt || integrity == api.IntegrityMissing {
		k.Tasks.Log.Warn("a recovery passes over a damaged snapshot", "id", c.ID, "cause", cause)
		return false, nil
	}
	return err == nil, err
}

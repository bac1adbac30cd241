package sweep

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// removeStrayPoints purges the recovery points that a deletion or an update left, when it was cut short.
func (s Sweeper) removeStrayPoints(ctx context.Context) error {
	ctx = catalog.WithActor(ctx, catalog.ActorRecovery)
	return purge(ctx, s, s.Catalog.Checkpoints, func(c *catalog.Checkpoint) bool {
		if !c.Automatic {
			return false
		}
		source, err := s.Catalog.Sessions.Get(ctx, c.Project, c.CapturedFrom)
		return api.HasCode(err, api.CodeNotFound) || err == nil && (!source.Alive() || source.CheckpointEvery == "")
	})
}

package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Verify says whether a checkpoint can be restored. Damage is a result, not an
// error: an error means that nothing could be learned.
func (k *Keeper) Verify(ctx context.Context, project, ref string, mode api.VerifyMode) (api.Verification, error) {
	c, err := k.Stored(ctx, project, ref)
	if err != nil {
		return api.Verification{}, err
	}
	result := api.Verification{CheckpointID: c.ID, Mode: mode}
	if result.Integrity, result.Cause, err = k.Inspect(ctx, c, mode); err != nil {
		return api.Verification{}, fmt.Errorf("checkpoint %q could not be checked: %w", c.Name, err)
	}
	if result.Integrity == api.IntegrityCorrupt || result.Integrity == api.IntegrityMissing {
		k.Tasks.Report("tell of a damaged checkpoint", c.ID, k.Catalog.Report(catalog.WithReason(ctx, "verify"), c.ID, catalog.Event{
			Type: "checkpoint.damaged", Project: c.Project, ObjectID: c.ID, ObjectName: c.Name, SessionID: c.CapturedFrom,
			Data: map[string]string{"integrity": string(result.Integrity)},
		}))
	}
	scrubbed, err := k.LastScrub(ctx)
	if scrubbed.After(c.CreatedAt) {
		result.ScrubbedAt = scrubbed
	}
	return result, err
}

// Inspect is Verify for a record that has been read. It returns the integrity, and the cause of any damage.
func (k *Keeper) Inspect(ctx context.Context, c *catalog.Checkpoint, mode api.VerifyMode) (api.Integrity, string, error) {
	if !c.DeletedAt.IsZero() {
		return api.IntegrityDeleted, fmt.Sprintf("it was deleted at %s, and stays in the trash until %s",
			c.DeletedAt.Format(time.RFC3339), c.DeletedAt.Add(api.TrashRetention).Format(time.RFC3339)), nil
	}
	check := k.Store.Check
	if mode == api.VerifyFull {
		check = k.Store.Verify
	}
	for part, image := range api.Sorted(map[string]store.Image{"memory": c.Snapshot.Memory, "disk": c.Snapshot.Disk, "device state": c.Snapshot.State}) {
		err := check(ctx, image)
		if store.IsDamage(err) {
			k.Tasks.Report("tell the pools of damage", c.ID, k.Catalog.NoteDamage(ctx))
		}
		switch {
		case errors.Is(err, store.ErrCorrupt):
			return api.IntegrityCorrupt, fmt.Sprintf("its %s: %v", part, err), nil
		case errors.Is(err, store.ErrMissing):
			return api.IntegrityMissing, fmt.Sprintf("its %s: %v", part, err), nil
		case err != nil:
			return "", "", err
		}
	}
	if mismatch := k.Placer.CanRun(ctx, "it", c.Snapshot); mismatch != nil {
		return api.IntegrityIncompatible, mismatch.Error(), nil //nolint:nilerr // the mismatch is the finding
	}
	return api.IntegrityOK, "", nil
}

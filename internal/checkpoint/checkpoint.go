// Package checkpoint records, verifies, trashes and undeletes checkpoints. The
// state that goes into one is captured by package session.
package checkpoint

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// Keeper keeps a cluster's checkpoints. It is safe for concurrent use. Wherever
// a method takes a ref, that is an ID or a name.
type Keeper struct {
	Catalog *catalog.Catalog
	Store   *store.Store
	Placer  *placement.Placer
	Tasks   *tasks.Group

	// dropped is the size of the recovery points that were purged, until etcd is told.
	dropped atomic.Int64
}

// Restorable returns a checkpoint that some host can start from.
func (k *Keeper) Restorable(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
	c, err := k.Stored(ctx, project, ref)
	if err != nil {
		return nil, err
	}
	if !c.DeletedAt.IsZero() {
		return nil, api.Errorf(api.CodeWrongState, "checkpoint %q is in the trash: run `cairn checkpoint undelete %s` first", c.Name, c.ID)
	}
	return c, k.Placer.CanRun(ctx, fmt.Sprintf("checkpoint %q", c.Name), c.Snapshot)
}

// Latest returns the newest checkpoint of a session's latest execution that is not in the trash, or nil.
func (k *Keeper) Latest(ctx context.Context, s *catalog.Session) (*catalog.Checkpoint, error) {
	return k.newest(ctx, catalog.Query{Project: s.Project, SessionID: s.ID}, func(c *catalog.Checkpoint) bool {
		return c.Epoch == s.Epoch && c.DeletedAt.IsZero() && c.InStore()
	})
}

func (k *Keeper) newest(ctx context.Context, among catalog.Query, match func(*catalog.Checkpoint) bool) (*catalog.Checkpoint, error) {
	among.NewestFirst = true
	for c, err := range k.Catalog.Checkpoints.Select(ctx, among, k.Tasks.PassOver) {
		if err != nil || match(c) {
			return c, err
		}
	}
	return nil, nil
}

// Update changes a checkpoint's name, labels, protection, care or pool.
func (k *Keeper) Update(ctx context.Context, project, ref string, update api.CheckpointUpdate) (*catalog.Checkpoint, error) {
	return k.Catalog.Checkpoints.Update(ctx, project, ref, func(c *catalog.Checkpoint) error {
		c.UpdateMeta(update.MetaUpdate)
		api.Set(&c.DeletionProtection, update.DeletionProtection)
		api.Set(&c.Verify, update.Verify)
		api.Set(&c.OnDamage, update.OnDamage)
		api.Set(&c.OnDestroy, update.OnDestroy)
		c.Unnamed = c.Unnamed && update.Name == nil
		wasPoint := c.Automatic
		c.Automatic = c.Automatic && c.Unnamed && !c.DeletionProtection && (update.Warm == nil || *update.Warm == 0)
		if wasPoint && !c.Automatic {
			if err := k.Catalog.CheckStorage(ctx, project, "a recovery point cannot become a checkpoint"); err != nil {
				return err
			}
		}
		if update.Warm == nil {
			return nil
		}
		if *update.Warm > 0 && c.Storing != nil {
			return errStoring(c)
		}
		if *update.Warm > 0 && c.DiskOnly {
			return api.Errorf(api.CodeWrongState, "checkpoint %q has only a disk, so no VM can wait for it: fork it, and keep a checkpoint of that fork warm", c.Name)
		}
		c.Warm = *update.Warm
		return k.Catalog.ListPool(ctx, c)
	})
}

// Delete moves a checkpoint to the trash, or removes it for good.
// Its forks are not affected.
func (k *Keeper) Delete(ctx context.Context, project, ref string, purge bool) error {
	unprotected := func(c *catalog.Checkpoint) error {
		if c.Storing != nil {
			return errStoring(c)
		}
		if c.DeletionProtection {
			return api.Errorf(api.CodeProtected, "checkpoint %q has deletion_protection: turn that off first", c.Name)
		}
		return nil
	}
	c, err := k.Catalog.Checkpoints.Get(ctx, project, ref)
	if err != nil {
		return err
	}
	if purge || c.Automatic || c.OnDestroy == api.OnDestroyPurge {
		return k.Catalog.Checkpoints.Delete(ctx, project, c.ID, unprotected)
	}
	_, err = k.Catalog.Checkpoints.Update(ctx, project, c.ID, func(c *catalog.Checkpoint) error {
		if c.DeletedAt.IsZero() {
			c.DeletedAt = time.Now().UTC()
		}
		return unprotected(c)
	})
	return err
}

// Undelete takes a checkpoint out of the trash. A name means the
// latest one there that had it.
func (k *Keeper) Undelete(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
	if !api.IsID(ref) {
		trashed, err := k.newest(ctx, catalog.Query{Project: project}, func(c *catalog.Checkpoint) bool { return c.Name == ref && !c.DeletedAt.IsZero() })
		if err != nil {
			return nil, err
		}
		if trashed == nil {
			return nil, api.Errorf(api.CodeNotFound, "the trash of project %q has no checkpoint %q", project, ref)
		}
		ref = trashed.ID
	}
	return k.Catalog.Checkpoints.Update(ctx, project, ref, func(c *catalog.Checkpoint) error {
		c.DeletedAt = time.Time{}
		return nil
	})
}

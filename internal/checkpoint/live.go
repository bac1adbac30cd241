package checkpoint

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// storeWait bounds a wait for a capture whose host says nothing of it.
const storeWait = 10 * time.Minute

// CreateForForks is Create for the capture of a live fork. With storing, the store lacks it as yet.
func (k *Keeper) CreateForForks(ctx context.Context, meta catalog.Meta, s *catalog.Session, state snapshot.Captured, storing *catalog.Storing, request catalog.Request) (*catalog.Checkpoint, error) {
	record := newRecord(meta, s, state)
	record.Unnamed, record.Durability, record.Storing = true, api.DurabilityDurable, storing
	if storing != nil {
		record.Durability, record.Digest = api.DurabilityPending, ""
	}
	return k.Catalog.CreateCheckpoint(ctx, record, s, request)
}

// Await returns a checkpoint once it is in the store or lost. It fails if a try at storing it does.
func (k *Keeper) Await(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
	c, err := k.Catalog.Checkpoints.Get(ctx, project, ref)
	if err != nil || c.Durability != api.DurabilityPending {
		return c, err
	}
	failures := c.Storing.Failures
	c, err = k.Catalog.Checkpoints.Wait(ctx, project, c.ID, storeWait, func(c *catalog.Checkpoint) bool {
		return c.Durability != api.DurabilityPending || c.Storing.Failures > failures
	})
	if err != nil || c.Durability != api.DurabilityPending {
		return c, err
	}
	if c.Storing.Failures > failures {
		return nil, api.Errorf(api.CodeWrongState, "checkpoint %q is not durable yet, and its host goes on trying to store it: %s", c.Name, c.Storing.Cause)
	}
	return nil, errStoring(c)
}

// Stored is Await for a caller that has no use for a lost checkpoint.
func (k *Keeper) Stored(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
	c, err := k.Await(ctx, project, ref)
	if err == nil && !c.InStore() {
		return nil, api.Errorf(api.CodeNotFound, "checkpoint %q was lost before it was stored: capture its session again", c.Name)
	}
	return c, err
}

func errStoring(c *catalog.Checkpoint) error {
	return api.Errorf(api.CodeInUse, "checkpoint %q is still being stored by host %s, for its live forks: try again once they are durable", c.Name, c.Storing.HostID)
}

// EndStoring is for a capture whose forks have all been told of its outcome. One that is not in the store goes.
func (k *Keeper) EndStoring(ctx context.Context, c *catalog.Checkpoint) error {
	if !c.InStore() {
		return k.Catalog.Checkpoints.Delete(ctx, c.Project, c.ID, nil)
	}
	_, err := k.Catalog.Checkpoints.Update(ctx, c.Project, c.ID, func(c *catalog.Checkpoint) error {
		c.Storing = nil
		return nil
	})
	return err
}

// DeleteIfUnused deletes the capture of a live fork once it has no forks, unless somebody has named or protected it.
func (k *Keeper) DeleteIfUnused(ctx context.Context, project, id string, purge bool) error {
	c, err := k.Catalog.Checkpoints.Get(ctx, project, id)
	if err == nil && c.Durability != "" && c.Storing == nil && c.Unnamed && !c.DeletionProtection && c.Warm == 0 {
		// Its forks are younger than it is, but for the difference between hosts' clocks.
		younger := catalog.Query{Project: project, TemplateID: c.TemplateID, Since: c.CreatedAt.Add(-time.Minute)}
		for s, err := range k.Catalog.Sessions.Select(ctx, younger, k.Tasks.PassOver) {
			if err != nil || s.CheckpointID == id && s.Alive() {
				return err
			}
		}
		err = k.Delete(ctx, project, id, purge)
	}
	if api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

package execution

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// A Holder has the captures that executions can start from before they are stored. They outlast hostd, but not the pager.
type Holder interface {
	// Holds returns their names.
	Holds(ctx context.Context) ([]string, error)
	// StoreHold gives the images and their cost, or pager.ErrNotOpen if the capture
	// is lost. The caller must hold a pin until it has recorded them.
	StoreHold(ctx context.Context, name string) (snapshot.Captured, error)
	// Rebase makes a capture's executions page from its recorded images. Only then can their own captures be stored.
	Rebase(ctx context.Context, name string, to snapshot.Images) error
	// Release ends one, if it exists.
	Release(ctx context.Context, name string) error
}

func (c *capture) Hold(ctx context.Context, name string) (snapshot.Captured, error) {
	c.hangUp()
	platform, err := c.vm.machine.Hold(ctx, c.sealed, name)
	if err != nil {
		return snapshot.Captured{}, err
	}
	c.stages.Done("hold")
	return c.describe(snapshot.Images{}, platform), nil
}

// Holds implements Holder.
func (h *Host) Holds(ctx context.Context) ([]string, error) { return h.Machines.Holds(ctx) }

// StoreHold implements Holder.
func (h *Host) StoreHold(ctx context.Context, name string) (snapshot.Captured, error) {
	stored, err := h.Machines.CommitHold(ctx, name)
	return snapshot.Captured{Snapshot: snapshot.Snapshot{Images: stored.Images}, ChangedBytes: stored.ChangedBytes, StoredBytes: stored.StoredBytes}, err
}

// Rebase implements Holder.
func (h *Host) Rebase(ctx context.Context, name string, to snapshot.Images) error {
	return h.Machines.Rebase(ctx, name, to)
}

// Release implements Holder.
func (h *Host) Release(ctx context.Context, name string) error { return h.Machines.Release(ctx, name) }

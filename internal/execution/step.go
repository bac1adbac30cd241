package execution

import (
	"context"
	"io"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// Pipe is Run for a command that reads in or writes data to out.
func (v *VM) Pipe(ctx context.Context, what string, create api.CommandCreate, in io.Reader, out io.Writer) error {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	result, err := v.Agent.Pipe(ctx, create, in, out)
	return outcome(what, result, err)
}

// SaveDisk stores all the files of a guest in which nothing is running. The
// caller must hold a pin until it has recorded the result.
func (v *VM) SaveDisk(ctx context.Context) (store.Image, error) {
	if err := v.Agent.Sync(ctx); err != nil {
		return store.Image{}, err
	}
	return v.machine.StoreDisk(ctx, v.from.Disk)
}

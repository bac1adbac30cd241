package execution

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// agentTimeout is for a call that the guest agent should answer at once, even under emulation on a busy host.
const agentTimeout = time.Minute

// WithAgent implements Guest.
func (v *VM) WithAgent(ctx context.Context, call func(context.Context, *guest.Client) error) error {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	return call(ctx, v.Agent)
}

// StartCommand implements Guest. It waits out a capture.
func (v *VM) StartCommand(ctx context.Context, id string, create api.CommandCreate, env map[string]string) (_ api.Command, sent bool, _ error) {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	create.Env = v.Command(create.Command, env, create.Env).Env
	if err := v.thawed.Acquire(ctx, 1); err != nil {
		return api.Command{}, false, context.Cause(ctx)
	}
	defer v.thawed.Release(1)
	ctx, cancel = context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	command, err := v.Agent.Start(ctx, id, v.asWorkload(create))
	return command, true, err
}

// CopyIn implements Guest.
func (v *VM) CopyIn(ctx context.Context, to api.CopyTarget, archive io.Reader) (api.Copy, error) {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	to.Path, to.User = v.locate(to.Path), cmp.Or(to.User, v.from.Workload.User)
	return v.Agent.Unpack(ctx, to, archive)
}

// CopyOut implements Guest.
func (v *VM) CopyOut(ctx context.Context, from string, receive func(archive io.Reader, size int64)) error {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	archive, size, err := v.Agent.Pack(ctx, v.locate(from))
	if err != nil {
		return err
	}
	defer archive.Close()
	receive(archive, size)
	return nil
}

// WithFiles implements Guest.
func (v *VM) WithFiles(ctx context.Context, do func(context.Context, guest.Files) error) error {
	return v.WithAgent(ctx, func(ctx context.Context, agent *guest.Client) error {
		if err := agent.Need(ctx, guest.CanHandleFiles, v.observer.Template()); err != nil {
			return err
		}
		return do(ctx, agent.Files(v.from.Workload.User, v.from.Workload.Dir))
	})
}

// locate makes a path absolute. It is not cleaned, since a final "/" or "/." has a meaning.
func (v *VM) locate(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(v.from.Workload.Dir, "/") + "/" + cmp.Or(name, ".")
}

// Stats implements Guest.
func (v *VM) Stats(ctx context.Context) (api.SessionStats, error) {
	memory, disk, err := v.machine.Stats(ctx)
	return api.SessionStats{
		ExecutionID: v.id, Stages: v.stages.List(),
		MemoryBytes: v.from.Memory.Size, MemoryReadBytes: memory.ReadBytes,
		DiskBytes: guest.RootBytes(v.from.Disk.Size), DiskReadBytes: disk.ReadBytes,
	}, err
}

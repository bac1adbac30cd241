package execution

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// onRestoreTimeout is generous, as it must hold under emulation on a busy host.
const onRestoreTimeout = 5 * time.Minute

// Wake implements Execution.
func (v *VM) Wake(ctx context.Context, env func() (map[string]string, error)) error {
	hook := v.from.Workload.OnRestore
	if v.from.Live() && len(hook) == 0 {
		return nil
	}
	placeholders, err := env()
	if err != nil {
		return err
	}
	if !v.from.Live() {
		if err := v.StartWorkload(ctx, placeholders); err != nil {
			return err
		}
		v.awaitBooted(ctx)
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, onRestoreTimeout,
		api.Errorf(api.CodeGuestFailed, "still running after %s (it cannot use the network, which opens when it ends)", onRestoreTimeout))
	defer cancel()
	return v.Run(ctx, "on_restore", v.Command(hook, placeholders))
}

// Command is argv in the workload's environment, with extra variables over it.
func (v *VM) Command(argv []string, extra ...map[string]string) api.CommandCreate {
	env := map[string]string{}
	for _, layer := range append([]map[string]string{v.from.Workload.Env}, extra...) {
		maps.Copy(env, layer)
	}
	return v.asWorkload(api.CommandCreate{Command: argv, Env: env})
}

// asWorkload gives a command the image's user and working directory, unless it has its own.
func (v *VM) asWorkload(create api.CommandCreate) api.CommandCreate {
	create.User = cmp.Or(create.User, v.from.Workload.User)
	if !path.IsAbs(create.Dir) {
		create.Dir = path.Join(v.from.Workload.Dir, create.Dir)
	}
	return create
}

// Run runs one of the template's commands, and fails with its output unless it succeeds.
func (v *VM) Run(ctx context.Context, what string, create api.CommandCreate) error {
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	result, err := v.Agent.Run(ctx, create)
	return outcome(what, result, err)
}

func outcome(what string, result guest.Result, err error) error {
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", what, err)
	case result.ExitCode != 0:
		err = fmt.Errorf("%s exited with code %d", what, result.ExitCode)
	default:
		return nil
	}
	return withOutput(err, "it", result.Tail)
}

func withOutput(err error, who string, output []byte) error {
	if lines := vmm.LastLines(output); lines != "" {
		return fmt.Errorf("%w\n%s last printed:\n%s", err, who, lines)
	}
	return err
}

// StartWorkload starts the template's long-running command, if it has one.
func (v *VM) StartWorkload(ctx context.Context, env ...map[string]string) error {
	if len(v.from.Workload.Start) == 0 {
		return nil
	}
	ctx, cancel := tasks.Until(ctx, v.ctx)
	defer cancel()
	create := v.Command(v.from.Workload.Start, env...)
	create.Detach = true
	_, err := v.Agent.Start(ctx, guest.WorkloadID, create)
	return outcome("start", guest.Result{}, err)
}

package execution

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const readyInterval = 100 * time.Millisecond

// AwaitReady repeats the template's check until it passes, its time is up, or
// the workload fails. A workload may exit with 0, having started a daemon.
func (v *VM) AwaitReady(ctx context.Context, ready *api.Ready) error {
	if ready == nil {
		return v.checkWorkload(ctx)
	}
	limit := cmp.Or(ready.Timeout, api.DefaultReadyTimeout)
	waiting, cancel := context.WithTimeoutCause(ctx, limit.Value(), api.Errorf(api.CodeGuestFailed, "it had not finished"))
	defer cancel()
	var last error
	for waiting.Err() == nil {
		err := v.checkReady(waiting, *ready)
		if err == nil {
			return nil
		}
		if last == nil || waiting.Err() == nil {
			last = err
		}
		if err := v.checkWorkload(ctx); err != nil {
			return err
		}
		time.Sleep(readyInterval)
	}
	err := fmt.Errorf("the guest was not ready after %s: %w", limit, last)
	// The workload, if there is one, runs on, so take what it has printed so far.
	glance, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	result, _ := v.Agent.Follow(glance, guest.WorkloadID)
	return withOutput(err, "start", result.Tail)
}

// awaitBooted gives a workload that was started from a disk the time to get ready. One that does not
// is no reason to fail the start: it may need the network, which is not open yet, and the files are still wanted.
func (v *VM) awaitBooted(ctx context.Context) {
	if !v.from.AwaitReady || v.from.Workload.Ready == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, onRestoreTimeout)
	defer cancel()
	if err := v.AwaitReady(ctx, (*api.Ready)(v.from.Workload.Ready)); err != nil {
		v.host.Tasks.Log.Warn("a guest that booted from a disk starts without being ready", "execution", v.id, "cause", err)
	}
}

func (v *VM) checkReady(ctx context.Context, ready api.Ready) error {
	if ready.Port != 0 {
		return v.Agent.Probe(ctx, ready)
	}
	return v.Run(ctx, "ready.command", v.Command(ready.Command))
}

func (v *VM) checkWorkload(ctx context.Context) error {
	commands, err := v.Agent.Commands(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(commands, func(c api.Command) bool { return c.ID == guest.WorkloadID && c.ExitCode != nil && *c.ExitCode != 0 }) {
		return nil
	}
	result, err := v.Agent.Follow(ctx, guest.WorkloadID)
	return outcome("start", result, err)
}

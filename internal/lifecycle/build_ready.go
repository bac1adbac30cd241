package lifecycle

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

// awaitReady repeats the template's check until it passes, its time is up, or
// the workload fails. A workload may exit with 0, having started a daemon.
func (e *execution) awaitReady(ctx context.Context, ready *api.Ready) error {
	if ready == nil {
		return e.checkWorkload(ctx)
	}
	limit := cmp.Or(ready.Timeout, api.DefaultReadyTimeout)
	waiting, cancel := context.WithTimeoutCause(ctx, limit.Value(), api.Errorf(api.CodeGuestFailed, "it had not finished"))
	defer cancel()
	var last error
	for waiting.Err() == nil {
		err := e.checkReady(waiting, *ready)
		if err == nil {
			return nil
		}
		if last == nil || waiting.Err() == nil {
			last = err
		}
		if err := e.checkWorkload(ctx); err != nil {
			return err
		}
		time.Sleep(readyInterval)
	}
	err := fmt.Errorf("the guest was not ready after %s: %w", limit, last)
	// The workload, if there is one, runs on, so take what it has printed so far.
	glance, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	result, _ := e.agent.Follow(glance, guest.WorkloadID)
	return withOutput(err, "start", result.Tail)
}

func (e *execution) checkReady(ctx context.Context, ready api.Ready) error {
	if ready.Port != 0 {
		return e.agent.Probe(ctx, ready)
	}
	return e.run(ctx, "ready.command", e.command(ready.Command))
}

func (e *execution) checkWorkload(ctx context.Context) error {
	commands, err := e.agent.Commands(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(commands, func(c api.Command) bool { return c.ID == guest.WorkloadID && c.ExitCode != nil && *c.ExitCode != 0 }) {
		return nil
	}
	result, err := e.agent.Follow(ctx, guest.WorkloadID)
	return outcome("start", result, err)
}

package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

const readyInterval = 100 * time.Millisecond

// build boots a template's image, prepares it, and captures it once it is
// ready. Until that capture, nothing reaches the store.
func (m *Manager) build(ctx context.Context, t *catalog.Template) (catalog.Snapshot, error) {
	id := api.NewID("exe")
	e, err := m.launch(ctx, launch{
		id: id, snapshot: blank(t.TemplateSpec), format: image.FormatBuiltin,
		identity: api.Identity{ExecutionID: id, Name: t.Name},
	})
	if err != nil {
		return catalog.Snapshot{}, err
	}
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	if err := m.prepare(ctx, e, t); err != nil {
		return catalog.Snapshot{}, m.abandon(e, err)
	}
	h, err := m.hold(e)
	if err != nil {
		return catalog.Snapshot{}, m.abandon(e, err)
	}
	c, err := m.store(ctx, h)
	m.stop(e, err)
	return c.snapshot, err
}

func (m *Manager) prepare(ctx context.Context, e *execution, t *catalog.Template) error {
	for path, file := range api.Sorted(t.Files) {
		if err := m.placeFile(ctx, e, t.Project, path, file); err != nil {
			return fmt.Errorf("%s: %w", api.Key("files", path), err)
		}
	}
	for i, step := range t.Setup {
		what := fmt.Sprintf("%s (%.80q)", api.Index("setup", i), step)
		if err := e.run(ctx, what, e.command([]string{"/bin/sh", "-c", step})); err != nil {
			return err
		}
	}
	if err := e.startWorkload(ctx); err != nil {
		return err
	}
	return e.awaitReady(ctx, t.Ready)
}

func (m *Manager) placeFile(ctx context.Context, e *execution, project, path string, file api.File) error {
	mode, err := file.Permissions()
	if err != nil {
		return err
	}
	var content io.Reader
	if file.Content != nil {
		content = strings.NewReader(*file.Content)
	} else {
		stored, err := m.upload(ctx, project, file.SHA256)
		if err != nil {
			return err
		}
		content = m.Machines.Store.Reader(ctx, stored)
	}
	return e.agent.WriteFile(ctx, path, mode, content)
}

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

package lifecycle

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// build is one template's way from its image to a snapshot.
type build struct {
	*Manager
	// t is the build's own copy, and gains what the build learns.
	t        catalog.Template
	progress *buildProgress
}

// runBuild builds a template or reuses an identical build, and records the result.
func (m *Manager) runBuild(ctx context.Context, t catalog.Template, auth *api.RegistryAuth) error {
	b := &build{Manager: m, t: t, progress: m.publishProgress(ctx, t.Meta)}
	finish := func(snapshot catalog.Snapshot, err error) error {
		b.t.Stages = b.progress.finish()
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return m.finishBuild(&b.t, snapshot, err)
	}
	unpin, err := m.Catalog.Pin(ctx, m.HostID)
	if err != nil {
		return finish(catalog.Snapshot{}, err)
	}
	defer unpin()
	source, err := b.resolve(ctx, auth)
	if err == nil {
		b.t.BuildKey, err = b.key(ctx)
	}
	if err != nil {
		return finish(catalog.Snapshot{}, err)
	}
	// Identical builds take turns, so that all but the first are reused.
	unlock, err := m.locks.lock(ctx, b.t.BuildKey)
	if err != nil {
		return finish(catalog.Snapshot{}, err)
	}
	defer unlock()
	if twin := b.findTwin(ctx); twin != nil {
		b.t.ReusedFrom = twin.ID
		return finish(*twin.Snapshot, nil)
	}
	return finish(b.run(ctx, source))
}

// run boots the image, prepares it, and captures it once it is ready. Until
// that capture, nothing reaches the store.
func (b *build) run(ctx context.Context, source imageSource) (catalog.Snapshot, error) {
	e, err := b.boot(ctx, source)
	if err != nil {
		return catalog.Snapshot{}, err
	}
	failpoint.Hit(ctx, PointBuildBooted)
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	if err := b.withEgress(ctx, e, func() error { return b.prepare(ctx, e) }); err != nil {
		return catalog.Snapshot{}, b.abandon(e, err)
	}
	b.progress.enter(api.StageCapturing)
	// A session that crashes early boots from this disk, and needs the files on it.
	if err := e.agent.Sync(ctx); err != nil {
		return catalog.Snapshot{}, b.abandon(e, err)
	}
	h, err := b.hold(e)
	if err != nil {
		return catalog.Snapshot{}, b.abandon(e, err)
	}
	h.hangUp()
	c, err := b.store(ctx, h)
	failpoint.Hit(ctx, PointBuildStored)
	b.stop(e, err)
	return c.snapshot, err
}

func (b *build) prepare(ctx context.Context, e *execution) error {
	step := 0
	for path, file := range api.Sorted(b.t.Files) {
		step++
		b.progress.set(api.BuildProgress{Stage: api.StageFiles, Step: step, Steps: len(b.t.Files)})
		if err := b.placeFile(ctx, e, path, file); err != nil {
			return fmt.Errorf("%s: %w", api.Key("files", path), err)
		}
	}
	placeholders, err := b.Gateway.CommandEnv(ctx, gateway.BuildSession(&b.t))
	if err != nil {
		return err
	}
	for i, script := range b.t.Setup {
		b.progress.set(api.BuildProgress{Stage: api.StageSetup, Step: i + 1, Steps: len(b.t.Setup)})
		create := e.command([]string{"/bin/sh", "-c", script}, placeholders)
		create.User = "" // root, which the image need not name
		err := e.run(ctx, fmt.Sprintf("%s (%.80q)", api.Index("setup", i), script), create)
		if api.HasCode(err, api.CodeCannotRun) {
			return fmt.Errorf("%w: setup needs a shell at /bin/sh, so use an image that has one, or leave setup out and use files", err)
		} else if err != nil {
			return err
		}
	}
	// Some packages trust only a bundle of their own, and setup may have installed them.
	if b.t.Image != api.ImageBuiltin {
		if err := e.run(ctx, "cairn-guest trust", api.CommandCreate{Command: []string{guest.Program, "trust"}}); err != nil {
			return err
		}
	}
	b.progress.enter(api.StageStarting)
	if err := e.startWorkload(ctx, placeholders); err != nil {
		return err
	}
	return e.awaitReady(ctx, b.t.Ready)
}

func (b *build) placeFile(ctx context.Context, e *execution, path string, file api.File) error {
	mode, err := file.Permissions()
	if err != nil {
		return err
	}
	var content io.Reader
	if file.Content != nil {
		content = strings.NewReader(*file.Content)
	} else if content, err = b.openUpload(ctx, file.SHA256); err != nil {
		return err
	}
	return e.agent.WriteFile(ctx, path, mode, content)
}

func (b *build) openUpload(ctx context.Context, sum string) (*io.SectionReader, error) {
	stored, err := b.upload(ctx, b.t.Project, sum)
	if err != nil {
		return nil, err
	}
	return b.Machines.Store.Reader(ctx, stored), nil
}

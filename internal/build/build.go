package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// build is one template's way from its image to a snapshot.
type build struct {
	*Builder
	// t is the build's own copy, and gains what the build learns.
	t        catalog.Template
	progress *buildProgress
}

// runBuild builds a template or reuses an identical build, and records the result.
func (builder *Builder) runBuild(ctx context.Context, t catalog.Template, auth *api.RegistryAuth) error {
	t.TemplateSpec = catalog.SpecOf(t.Spec().WithUnixText())
	limit := cmp.Or(t.BuildTimeout, api.DefaultBuildTimeout)
	late := api.Errorf(api.CodeGuestFailed, "build_timeout (%s) has passed: raise it, or mend the step", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit.Value(), late)
	defer cancel()
	b := &build{Builder: builder, t: t, progress: builder.publishProgress(ctx, t.Meta)}
	err := b.build(ctx, auth)
	if err == nil {
		return nil
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, late):
		// An error that has this cause also says what the step last printed.
		if !errors.Is(err, late) {
			err = late
		}
		err = fmt.Errorf("in the stage %q: %w", b.progress.current(), err)
	case cause != nil:
		err = cause
	}
	return b.finish(snapshot.Snapshot{}, err)
}

func (b *build) finish(result snapshot.Snapshot, failure error) error {
	b.t.Stages = b.progress.finish()
	return b.finishBuild(&b.t, result, failure)
}

// build records its own success, and leaves a failure to its caller.
func (b *build) build(ctx context.Context, auth *api.RegistryAuth) error {
	source, err := b.resolve(ctx, auth)
	if err != nil {
		return err
	}
	if b.t.BuildKey, err = b.key(ctx); err != nil {
		return err
	}
	// Identical builds take turns, so that all but the first are reused.
	unlock, err := b.locks.Lock(ctx, b.t.BuildKey)
	if err != nil {
		return fmt.Errorf("wait for an identical build: %w", err)
	}
	defer unlock()
	if found, err := b.reuse(ctx); found || err != nil {
		return err
	}
	return b.run(ctx, source)
}

// run boots the image, prepares it, and captures it once it is ready. Until
// that capture it needs no pin: nothing reaches the store, and each upload is
// kept by its own record for days after the build opens it.
func (b *build) run(ctx context.Context, source imageSource) error {
	e, err := b.boot(ctx, source)
	if err != nil {
		return err
	}
	failpoint.Hit(ctx, PointBuildBooted)
	paused, err := b.pauseReady(ctx, e)
	if err != nil {
		return execution.Discard(b.Tasks.Context(), e, err)
	}
	unpin, err := b.Catalog.Pin(ctx, b.HostID)
	if err != nil {
		paused.Abandon()
		return execution.Discard(b.Tasks.Context(), e, err)
	}
	defer unpin()
	c, err := paused.Store(ctx)
	failpoint.Hit(ctx, PointBuildStored)
	execution.Stop(e, err)
	if err != nil {
		return err
	}
	return b.finish(c.Snapshot, nil)
}

func (b *build) pauseReady(building context.Context, e *execution.VM) (execution.Capture, error) {
	ctx, cancel := tasks.Until(building, e.Context())
	defer cancel()
	if err := b.withEgress(ctx, e, func() error { return b.prepare(ctx, e) }); err != nil {
		return nil, err
	}
	b.progress.enter(api.StageCapturing)
	// A session that crashes early boots from this disk, and needs the files on it.
	if err := e.Agent.Sync(ctx); err != nil {
		return nil, err
	}
	// What ran out during the build must not be reported by each session.
	if _, err := e.Agent.Vitals(ctx); err != nil && !api.HasCode(err, api.CodeInvalid) {
		return nil, err
	}
	defer context.AfterFunc(building, func() { e.Interrupt(context.Cause(building)) })()
	return e.Pause()
}

func (b *build) prepare(ctx context.Context, e *execution.VM) error {
	step := 0
	for path, file := range api.Sorted(b.t.Spec().Files) {
		step++
		b.progress.set(catalog.BuildProgress{Stage: api.StageFiles, Step: step, Steps: len(b.t.Files)})
		if err := b.placeFile(ctx, e, path, file); err != nil {
			return fmt.Errorf("%s: %w", api.Key("files", path), err)
		}
	}
	placeholders, err := b.Gateway.CommandEnv(ctx, gateway.BuildSession(&b.t))
	if err != nil {
		return err
	}
	for i, script := range b.t.Setup {
		b.progress.set(catalog.BuildProgress{Stage: api.StageSetup, Step: i + 1, Steps: len(b.t.Setup)})
		// A step that can reach the gateway may do so with what the image or an earlier step brought.
		if b.t.BuildPolicyID != "" {
			if err := b.trust(ctx, e); err != nil {
				return err
			}
		}
		create := e.Command([]string{"/bin/sh", "-c", script}, placeholders)
		create.User = "" // root, which the image need not name
		err := e.Run(ctx, fmt.Sprintf("%s (%.80q)", api.Index("setup", i), script), create)
		if api.HasCode(err, api.CodeCannotRun) {
			return fmt.Errorf("%w: setup needs a shell at /bin/sh, so use an image that has one, or leave setup out and use files", err)
		} else if err != nil {
			return err
		}
	}
	if err := b.trust(ctx, e); err != nil {
		return err
	}
	b.progress.enter(api.StageStarting)
	if err := e.StartWorkload(ctx, placeholders); err != nil {
		return err
	}
	return e.AwaitReady(ctx, b.t.Spec().Ready)
}

// trust adds the gateway's CA to the JDKs and packages that trust only a list of their own.
func (b *build) trust(ctx context.Context, e *execution.VM) error {
	if b.t.Image == api.ImageBuiltin {
		return nil
	}
	return e.Run(ctx, "cairn-guest trust", api.CommandCreate{Command: []string{guest.Program, "trust"}})
}

func (b *build) placeFile(ctx context.Context, e *execution.VM, path string, file api.File) error {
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
	return e.Agent.WriteFile(ctx, path, mode, content)
}

func (b *build) openUpload(ctx context.Context, sum string) (*io.SectionReader, error) {
	stored, err := b.Catalog.UseUpload(ctx, b.t.Project, sum)
	if err != nil {
		return nil, err
	}
	return b.Store.Reader(ctx, stored), nil
}

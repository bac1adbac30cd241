package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// build is one template's way from its image to a snapshot.
type build struct {
	*Builder
	// t is the build's own copy, and gains what the build learns.
	t        catalog.Template
	progress *buildProgress
	// surroundings digests what the host gives a build, and rules what its policy did when it began.
	surroundings, rules string
	// identity is all that a Dockerfile gives the template.
	identity []any
}

// An origin makes the guest in which files, setup and start are applied.
type origin interface {
	boot(ctx context.Context) (*execution.VM, error)
	// complete does what is left to do in that guest, once it has its gateway.
	complete(ctx context.Context, e *execution.VM) error
}

// runBuild builds a template or reuses an identical build, and records the result.
func (builder *Builder) runBuild(ctx context.Context, t catalog.Template, create api.TemplateCreate) error {
	t.TemplateSpec = catalog.SpecOf(t.Spec().WithUnixText())
	limit := cmp.Or(t.BuildTimeout, api.DefaultBuildTimeout)
	late := api.Errorf(api.CodeGuestFailed, "build_timeout (%s) has passed: raise it, or mend the step", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit.Value(), late)
	defer cancel()
	b := &build{Builder: builder, t: t, progress: builder.publishProgress(ctx, t.Meta)}
	err := b.build(ctx, create)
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
func (b *build) build(ctx context.Context, create api.TemplateCreate) error {
	err := b.survey(ctx)
	if err != nil {
		return err
	}
	var source origin
	if b.t.Spec().FromDockerfile() {
		source, err = b.planDockerfile(ctx, create.RegistryAuths)
	} else {
		source, err = b.resolve(ctx, create.RegistryAuth)
	}
	if err != nil {
		return err
	}
	b.t.BuildKey = b.key()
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
// that capture it needs no pin: each upload, and each step of a Dockerfile, is
// kept by its own record for days after the build opens it.
func (b *build) run(ctx context.Context, source origin) error {
	e, err := source.boot(ctx)
	if err != nil {
		return err
	}
	failpoint.Hit(ctx, PointBuildBooted)
	paused, err := b.pauseReady(ctx, e, source)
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

func (b *build) pauseReady(building context.Context, e *execution.VM, source origin) (execution.Capture, error) {
	ctx, cancel := tasks.Until(building, e.Context())
	defer cancel()
	if err := b.withEgress(ctx, e, func() error { return b.prepare(ctx, e, source) }); err != nil {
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

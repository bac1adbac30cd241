// Package build turns an image into a template, and keeps the files uploaded for that.
package build

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// Builder builds templates on one host. It is safe for concurrent use. Wherever
// a method takes a ref, that is an ID or a name.
type Builder struct {
	HostID     string
	Catalog    *catalog.Catalog
	Store      *store.Store
	Gateway    *gateway.Gateway
	Executions *execution.Host
	Placer     *placement.Placer
	Tasks      *tasks.Group
	// Staging is where images are unpacked.
	Staging string
	// AllowPrivate lists the private ranges that images may be pulled from.
	AllowPrivate []netip.Prefix

	// locks has a template's ID while it is built, and its build key while that is worked on.
	locks tasks.Locks
	// cancels has a context.CancelCauseFunc for the ID of each template that is being built.
	cancels sync.Map
}

// FailUnfinished ends the builds that the previous hostd left. Call it before Create.
func (b *Builder) FailUnfinished(ctx context.Context) error {
	b.Tasks.Report("remove unpacked images", b.HostID, os.RemoveAll(b.Staging))
	for t, err := range b.Catalog.Templates.Readable(ctx, "", b.Tasks.PassOver) {
		if err == nil && t.HostID == b.HostID && t.State == api.TemplateBuilding {
			err = b.finishBuild(t, snapshot.Snapshot{}, tasks.ErrClosing)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Place returns the host that should build a template: this one, if it can.
func (b *Builder) Place(ctx context.Context, spec api.TemplateSpec) (hostID string, _ error) {
	return b.Placer.Place(ctx, placement.Inquiry{What: "the template", Snapshot: blank(spec.WithDefaults())}, placement.HereIfAble)
}

// finishBuild records how a build ended, with what it learned, which is in built.
func (b *Builder) finishBuild(built *catalog.Template, result snapshot.Snapshot, failure error) error {
	_, err := b.Catalog.Templates.Update(context.WithoutCancel(b.Tasks.Context()), built.Project, built.ID, func(t *catalog.Template) error {
		if t.State != api.TemplateBuilding {
			return api.Errorf(api.CodeWrongState, "template %q was given up while this host was out of touch", t.Name)
		}
		t.Stages, t.CachedSteps = built.Stages, built.CachedSteps
		t.Progress, t.ImageDigest, t.BuildKey, t.ReusedFrom = nil, built.ImageDigest, built.BuildKey, built.ReusedFrom
		if failure != nil {
			// Whoever waits for the build must not take its cause for a reason to ask again.
			if errors.Is(failure, tasks.ErrClosing) {
				failure = api.Errorf(api.CodeHostNotReady, "hostd stopped during the build: create the template again")
			}
			Fail(t, failure)
			return nil
		}
		t.State, t.Snapshot, t.Digest = api.TemplateReady, &result, result.Digest()
		t.BuildMillis = time.Since(t.CreatedAt).Milliseconds()
		return nil
	})
	return err
}

// Fail marks a template whose build will not finish.
func Fail(t *catalog.Template, cause error) {
	t.State, t.Progress, t.DeletedAt = api.TemplateFailed, nil, time.Now().UTC()
	t.Error = catalog.ProblemOf(fmt.Errorf("template %q could not be built: %w", t.Name, cause))
}

// Update changes what needs no new build.
func (b *Builder) Update(ctx context.Context, project, ref string, update api.TemplateUpdate) (*catalog.Template, error) {
	return b.Catalog.Templates.Update(ctx, project, ref, func(t *catalog.Template) (err error) {
		if policy := update.BuildPolicyID; policy != nil && *policy != t.BuildPolicyID {
			if t.State == api.TemplateBuilding {
				return api.Errorf(api.CodeWrongState, "template %q is being built under its present policy: change build_policy_id once it is ready", t.Name)
			}
			if t.BuildPolicyID, err = b.buildPolicy(ctx, project, *policy); err != nil {
				return err
			}
		}
		t.UpdateMeta(update.MetaUpdate)
		api.Set(&t.Shared, update.Shared)
		api.Set(&t.BuildTimeout, update.BuildTimeout)
		if update.Warm == nil {
			return nil
		}
		t.Warm = *update.Warm
		return b.Catalog.ListPool(ctx, t)
	})
}

// Delete stops a template's build and removes it. What was started
// from it is not affected.
func (b *Builder) Delete(ctx context.Context, project, ref string) error {
	t, err := b.Catalog.Templates.Get(ctx, project, ref)
	if err != nil {
		return err
	}
	b.cancel(t.ID)
	unlock, err := b.locks.Lock(ctx, t.ID)
	if err != nil {
		return err
	}
	defer unlock()
	return b.Catalog.Templates.Delete(ctx, project, t.ID, nil)
}

func (b *Builder) cancel(id string) {
	if cancel, building := b.cancels.LoadAndDelete(id); building {
		cancel.(context.CancelCauseFunc)(api.Errorf(api.CodeWrongState, "it was deleted"))
	}
}

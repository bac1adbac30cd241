package build

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Create records a template and starts its build.
func (b *Builder) Create(ctx context.Context, project string, create api.TemplateCreate, request catalog.Request) (*catalog.Template, error) {
	t := &catalog.Template{HostID: b.HostID,
		Meta:         b.Catalog.Templates.NewMeta(project, create.Naming),
		TemplateSpec: catalog.SpecOf(create.WithDefaults()),
		Shared:       create.Shared,
		Pooling:      catalog.Pooling{Warm: create.Warm},
		State:        api.TemplateBuilding,
		Progress:     &catalog.BuildProgress{Stage: api.StageResolving},
	}
	if err := b.canBuild(ctx, t); err != nil {
		return nil, err
	}
	if err := b.Catalog.ListPool(ctx, t); err != nil {
		return nil, err
	}
	unlock, err := b.locks.Lock(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	created, err := b.Catalog.CreateTemplate(ctx, t, request)
	if b.Catalog.Templates.Landed(ctx, t, err) {
		created, err = t, nil
	}
	if err != nil || created != t {
		unlock()
		return created, err
	}
	building, cancel := context.WithCancelCause(b.Tasks.Context())
	b.cancels.Store(t.ID, cancel)
	b.Tasks.Go(func() {
		defer unlock()
		defer b.cancel(t.ID)
		b.Tasks.Report("record a build", t.ID, b.runBuild(building, *t, create))
	})
	return t, nil
}

// blank is the snapshot that a template's build boots.
func blank(spec api.TemplateSpec) snapshot.Snapshot {
	return snapshot.Snapshot{
		Images:   snapshot.Images{Memory: store.Zero(int64(spec.MemoryMiB) << 20), Disk: store.Zero(int64(spec.DiskMiB) << 20)},
		VCPUs:    spec.VCPUs,
		Workload: snapshot.Workload{Env: spec.Env, Start: spec.Start, OnRestore: spec.OnRestore},
	}
}

// canBuild refuses what is bound to fail, before anything is made.
func (b *Builder) canBuild(ctx context.Context, t *catalog.Template) (err error) {
	if offer := b.Placer.Offer(ctx, placement.Inquiry{What: fmt.Sprintf("template %q", t.Name), Snapshot: blank(t.Spec())}); offer.Refusal != nil {
		return offer.Refusal
	}
	if _, err := b.Executions.BootFiles(); err != nil {
		return err
	}
	if t.Image == api.ImageBuiltin {
		if t.ImageDigest, err = image.BuiltinDigest(); err != nil {
			return api.Errorf(api.CodeHostNotReady, "%v", err)
		}
	}
	if t.BuildPolicyID, err = b.buildPolicy(ctx, t.Project, t.BuildPolicyID); err != nil {
		return err
	}
	uploads := map[string]string{"image_archive_sha256": t.ImageArchiveSHA256, "dockerfile_sha256": t.DockerfileSHA256, "context_sha256": t.ContextSHA256}
	for path, file := range t.Files {
		uploads[api.Key("files", path)] = file.SHA256
	}
	var v api.Validator
	for at, sum := range api.Sorted(uploads) {
		if sum == "" {
			continue
		}
		if _, err := b.Catalog.UseUpload(ctx, t.Project, sum); api.HasCode(err, api.CodeNotFound) {
			v.Nest(at, err)
		} else if err != nil {
			return err
		}
	}
	if err := v.Err(); err != nil || !t.Spec().FromDockerfile() {
		return err
	}
	text, err := b.readDockerfile(ctx, t.Project, t.DockerfileSHA256)
	if err == nil {
		_, err = dockerfile.Check(text, dockerfile.Options{Args: t.BuildArgs, Target: t.Target})
	}
	if err != nil {
		return invalid(err)
	}
	return nil
}

// buildPolicy returns the ID of the policy that ref names, if it names one.
func (b *Builder) buildPolicy(ctx context.Context, project, ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	policy, err := b.Catalog.Policies.Get(ctx, project, ref)
	if api.HasCode(err, api.CodeNotFound) {
		var v api.Validator
		v.Nest("build_policy_id", err)
		err = v.Err()
	}
	if err != nil {
		return "", err
	}
	return policy.ID, nil
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// CreateTemplate records a template and starts its build.
func (m *Manager) CreateTemplate(ctx context.Context, project string, create api.TemplateCreate, request catalog.Request) (*catalog.Template, error) {
	t := &catalog.Template{
		HostID:       m.HostID,
		Meta:         m.Catalog.Templates.NewMeta(project, create.Naming),
		TemplateSpec: catalog.SpecOf(create.WithDefaults()),
		Shared:       create.Shared,
		State:        api.TemplateBuilding,
		Progress:     &catalog.BuildProgress{Stage: api.StageResolving},
	}
	if err := m.canBuild(ctx, t); err != nil {
		return nil, err
	}
	unlock, err := m.locks.lock(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	created, err := m.Catalog.CreateTemplate(ctx, t, request)
	if landed(ctx, m.Catalog.Templates, t, err) {
		created, err = t, nil
	}
	if err != nil || created != t {
		unlock()
		return created, err
	}
	building, cancel := context.WithCancelCause(m.ctx)
	m.mu.Lock()
	m.builds[t.ID] = cancel
	m.mu.Unlock()
	m.background(func() {
		defer unlock()
		defer m.cancelBuild(t.ID)
		m.report("record a build", t.ID, m.runBuild(building, *t, create.RegistryAuth))
	})
	return t, nil
}

// blank is the snapshot that a template's build boots.
func blank(spec api.TemplateSpec) catalog.Snapshot {
	return catalog.Snapshot{
		Images:   vmm.Images{Memory: store.Zero(int64(spec.MemoryMiB) << 20), Disk: store.Zero(int64(spec.DiskMiB) << 20)},
		VCPUs:    spec.VCPUs,
		Workload: catalog.Workload{Env: spec.Env, Start: spec.Start, OnRestore: spec.OnRestore},
	}
}

// canBuild refuses what is bound to fail, before anything is made.
func (m *Manager) canBuild(ctx context.Context, t *catalog.Template) (err error) {
	if offer := m.Offer(ctx, Inquiry{fmt.Sprintf("template %q", t.Name), blank(t.Spec())}); offer.Refusal != nil {
		return offer.Refusal
	}
	if _, err := m.bootFiles(); err != nil {
		return err
	}
	if t.Image == api.ImageBuiltin {
		if t.ImageDigest, err = image.BuiltinDigest(); err != nil {
			return api.Errorf(api.CodeHostNotReady, "%v", err)
		}
	}
	if t.BuildPolicyID, err = m.buildPolicy(ctx, t.Project, t.BuildPolicyID); err != nil {
		return err
	}
	uploads := map[string]string{"image_archive_sha256": t.ImageArchiveSHA256}
	for path, file := range t.Files {
		uploads[api.Key("files", path)] = file.SHA256
	}
	var v api.Validator
	for at, sum := range api.Sorted(uploads) {
		if sum == "" {
			continue
		}
		if _, err := m.upload(ctx, t.Project, sum); api.HasCode(err, api.CodeNotFound) {
			v.Nest(at, err)
		} else if err != nil {
			return err
		}
	}
	return v.Err()
}

// buildPolicy returns the ID of the policy that ref names, if it names one.
func (m *Manager) buildPolicy(ctx context.Context, project, ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	policy, err := m.Catalog.Policies.Get(ctx, project, ref)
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

// finishBuild records how a build ended, with what it learned, which is in built.
func (m *Manager) finishBuild(built *catalog.Template, snapshot catalog.Snapshot, failure error) error {
	_, err := m.Catalog.Templates.Update(context.WithoutCancel(m.ctx), built.Project, built.ID, func(t *catalog.Template) error {
		if t.State != api.TemplateBuilding {
			return api.Errorf(api.CodeWrongState, "template %q was given up while this host was out of touch", t.Name)
		}
		t.Stages = built.Stages
		t.Progress, t.ImageDigest, t.BuildKey, t.ReusedFrom = nil, built.ImageDigest, built.BuildKey, built.ReusedFrom
		if failure != nil {
			// Whoever waits for the build must not take its cause for a reason to ask again.
			if errors.Is(failure, errClosing) {
				failure = api.Errorf(api.CodeHostNotReady, "hostd stopped during the build: create the template again")
			}
			failBuild(t, failure)
			return nil
		}
		t.State, t.Snapshot, t.Digest = api.TemplateReady, &snapshot, digest(snapshot)
		t.BuildMillis = time.Since(t.CreatedAt).Milliseconds()
		return nil
	})
	return err
}

func failBuild(t *catalog.Template, cause error) {
	t.State, t.Progress, t.DeletedAt = api.TemplateFailed, nil, time.Now().UTC()
	t.Error = catalog.ProblemOf(fmt.Errorf("template %q could not be built: %w", t.Name, cause))
}

func (m *Manager) cancelBuild(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if cancel := m.builds[id]; cancel != nil {
		cancel(api.Errorf(api.CodeWrongState, "it was deleted"))
		delete(m.builds, id)
	}
}

// UpdateTemplate changes what needs no new build.
func (m *Manager) UpdateTemplate(ctx context.Context, project, ref string, update api.TemplateUpdate) (*catalog.Template, error) {
	return m.Catalog.Templates.Update(ctx, project, ref, func(t *catalog.Template) (err error) {
		if policy := update.BuildPolicyID; policy != nil && *policy != t.BuildPolicyID {
			if t.State == api.TemplateBuilding {
				return api.Errorf(api.CodeWrongState, "template %q is being built under its present policy: change build_policy_id once it is ready", t.Name)
			}
			if t.BuildPolicyID, err = m.buildPolicy(ctx, project, *policy); err != nil {
				return err
			}
		}
		t.UpdateMeta(update.MetaUpdate)
		api.Set(&t.Shared, update.Shared)
		api.Set(&t.BuildTimeout, update.BuildTimeout)
		return nil
	})
}

// DeleteTemplate stops a template's build and removes it. What was started
// from it is not affected.
func (m *Manager) DeleteTemplate(ctx context.Context, project, ref string) error {
	t, err := m.Catalog.Templates.Get(ctx, project, ref)
	if err != nil {
		return err
	}
	m.cancelBuild(t.ID)
	unlock, err := m.locks.lock(ctx, t.ID)
	if err != nil {
		return err
	}
	defer unlock()
	return m.Catalog.Templates.Delete(ctx, project, t.ID, nil)
}

package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

// digest takes values that JSON can hold.
func digest(parts ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(parts); err != nil {
		panic(err)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// key digests all that goes into the build, and leaves out where it was found.
func (b *build) key() string {
	spec := b.t.TemplateSpec
	spec.Image, spec.ImageArchive, spec.Files = "", "", map[string]catalog.File{}
	spec.Dockerfile, spec.DockerfileSHA256, spec.Context, spec.ContextSHA256, spec.BuildArgs, spec.Target = "", "", "", "", nil, ""
	spec.BuildTimeout = ""
	for path, file := range b.t.Files {
		mode, _ := api.File(file).Permissions() // already validated
		file.Source, file.Mode = "", fmt.Sprint(mode)
		spec.Files[path] = file
	}
	return digest(b.surroundings, b.rules, b.t.ImageDigest, b.identity, spec)
}

func (b *build) policyDigest(ctx context.Context) (string, error) {
	if b.t.BuildPolicyID == "" {
		return "", nil
	}
	policy, err := b.Catalog.Policies.Get(ctx, b.t.Project, b.t.BuildPolicyID)
	if err != nil {
		return "", err
	}
	return digest(policy.ID, policy.Egress), nil
}

// survey notes what a build depends on beside its own settings.
func (b *build) survey(ctx context.Context) (err error) {
	if b.rules, err = b.policyDigest(ctx); err != nil {
		return err
	}
	agent, err := b.Executions.BootFiles()
	if err != nil {
		return err
	}
	modules, err := b.Executions.Kernel.ModulesDigest()
	if err != nil {
		return err
	}
	kernel, err := os.Open(b.Executions.Kernel.Path)
	if err != nil {
		return err
	}
	defer kernel.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, kernel)
	err = errors.Join(err, image.Initramfs(hash, b.Executions.Kernel, agent))
	b.surroundings = digest(hash.Sum(nil), b.t.Project, modules, b.Executions.Offers.Platform, b.Executions.Offers.CA)
	return err
}

// reuse finishes the build with a twin's snapshot, if there is a twin. The pin
// keeps that snapshot, should the twin be deleted meanwhile.
func (b *build) reuse(ctx context.Context) (found bool, _ error) {
	err := b.Catalog.WithPin(ctx, b.HostID, func() error {
		twin := b.findTwin(ctx)
		if twin == nil {
			return nil
		}
		found, b.t.ReusedFrom = true, twin.ID
		return b.finish(*twin.Snapshot, nil)
	})
	return found, err
}

// findTwin returns a sound template of the same project that has the same key,
// or nil. A deleted one is no use: nothing keeps its snapshot in the store.
func (b *build) findTwin(ctx context.Context) *catalog.Template {
	for t, err := range b.Catalog.Templates.Readable(ctx, b.t.Project, b.Tasks.PassOver) {
		if err != nil {
			b.Tasks.Report("look for an identical build", b.t.ID, err)
			break
		}
		if t.BuildKey != b.t.BuildKey || t.State != api.TemplateReady || !t.DeletedAt.IsZero() {
			continue
		}
		chunks, s := b.Store, t.Snapshot
		damage := errors.Join(chunks.Verify(ctx, s.Memory), chunks.Verify(ctx, s.Disk), chunks.Verify(ctx, s.State))
		if damage == nil {
			return t
		}
		b.Tasks.Report("reuse a template's snapshot", t.ID, damage)
	}
	return nil
}

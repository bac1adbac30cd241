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

// key digests all that goes into the build, and leaves out where it was found.
func (b *build) key(ctx context.Context) (string, error) {
	spec := b.t.TemplateSpec
	spec.Image, spec.ImageArchive, spec.Files = "", "", map[string]catalog.File{}
	spec.BuildTimeout = ""
	for path, file := range b.t.Files {
		mode, _ := api.File(file).Permissions() // already validated
		file.Source, file.Mode = "", fmt.Sprint(mode)
		spec.Files[path] = file
	}
	var rules map[string]catalog.EgressRule
	if spec.BuildPolicyID != "" {
		policy, err := b.Catalog.Policies.Get(ctx, b.t.Project, spec.BuildPolicyID)
		if err != nil {
			return "", err
		}
		rules = policy.Egress
	}
	agent, err := b.Executions.BootFiles()
	if err != nil {
		return "", err
	}
	modules, err := b.Executions.Kernel.ModulesDigest()
	if err != nil {
		return "", err
	}
	kernel, err := os.Open(b.Executions.Kernel.Path)
	if err != nil {
		return "", err
	}
	defer kernel.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, kernel)
	err = errors.Join(err,
		image.Initramfs(hash, b.Executions.Kernel, agent),
		json.NewEncoder(hash).Encode([]any{b.t.Project, b.t.ImageDigest, spec, rules, modules, b.Executions.Offers.Platform, b.Executions.Offers.CA}))
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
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

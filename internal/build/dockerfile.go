package build

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// dockerBuild is the origin of a template that has a Dockerfile.
type dockerBuild struct {
	*build
	target  *dockerfile.Stage
	images  map[string]*baseImage
	context *bundle.Context
	steps   map[*dockerfile.Step]*plannedStep
	// bundles has what has been copied out of stages, by key.
	bundles map[string]store.Image
	// left is the target's steps that its booted disk lacks.
	left []*dockerfile.Step
	// policyChanged is true once the steps may have run under other rules than their keys say.
	policyChanged bool
}

type plannedStep struct {
	number int
	// key digests all that the disk depends on after the step, and input all that it copies.
	key, input string
	ran        bool
}

func (b *Builder) readDockerfile(ctx context.Context, project, sum string) (string, error) {
	stored, err := b.Catalog.UseUpload(ctx, project, sum)
	if err != nil {
		return "", err
	}
	return dockerfile.Read(b.Store.Reader(ctx, stored))
}

// planDockerfile fixes the images, and finds every fault that needs no VM.
func (b *build) planDockerfile(ctx context.Context, auths map[string]api.RegistryAuth) (*dockerBuild, error) {
	d := &dockerBuild{build: b, images: map[string]*baseImage{}, steps: map[*dockerfile.Step]*plannedStep{}, bundles: map[string]store.Image{}}
	text, err := b.readDockerfile(ctx, b.t.Project, b.t.DockerfileSHA256)
	if err != nil {
		return nil, err
	}
	archive := io.NewSectionReader(strings.NewReader(""), 0, 0)
	if b.t.ContextSHA256 != "" {
		if archive, err = b.openUpload(ctx, b.t.ContextSHA256); err != nil {
			return nil, err
		}
	}
	if d.context, err = bundle.OpenContext(ctx, archive); err != nil {
		return nil, invalid(err)
	}
	d.target, err = dockerfile.Plan(text, dockerfile.Options{Args: b.t.BuildArgs, Target: b.t.Target}, func(name string) (dockerfile.Config, error) {
		var auth *api.RegistryAuth
		if found, ok := auths[name]; ok {
			auth = &found
		}
		config, err := d.addImage(ctx, name, auth)
		return dockerfile.Config(config), err
	})
	if err != nil {
		return nil, invalid(err)
	}
	b.t.ImageDigest = d.images[d.target.Image].digest
	if _, err := b.workload(rootfs.Config(d.target.Config)); err != nil {
		return nil, err
	}
	key, err := d.addKeys(d.target)
	d.identity = []any{key, d.target.Config}
	return d, err
}

// invalid gives an error a code, unless it has one or lies with the store.
func invalid(err error) error {
	if _, ok := errors.AsType[*api.Problem](err); ok || store.IsDamage(err) {
		return err
	}
	return api.Errorf(api.CodeInvalid, "%v", err)
}

func (d *dockerBuild) addImage(ctx context.Context, name string, auth *api.RegistryAuth) (none rootfs.Config, err error) {
	base := &baseImage{what: fmt.Sprintf("image %q", name)}
	d.images[name] = base
	switch name {
	case dockerfile.Scratch:
		base.format, base.digest = image.FormatEmpty, fmt.Sprintf("sha256:%x", sha256.Sum256(nil))
		return none, nil
	case api.ImageBuiltin:
		base.format = image.FormatBuiltin
		base.digest, err = image.BuiltinDigest()
		return none, err
	}
	remote, err := rootfs.Resolve(ctx, name, (*rootfs.Credentials)(auth), d.dialRegistry)
	if err != nil {
		return none, base.failed(err)
	}
	base.digest, base.unpack = remote.Digest, remote.Unpack
	config, err := remote.Config()
	if err != nil {
		return none, base.failed(err)
	}
	return config, nil
}

// addKeys plans a stage's steps and those that they need, and returns the key of its finished disk.
func (d *dockerBuild) addKeys(s *dockerfile.Stage) (string, error) {
	key := digest(d.surroundings, d.rules, d.t.VCPUs, d.t.MemoryMiB, d.t.DiskMiB, d.images[s.Image].digest)
	for _, step := range s.Steps {
		if d.steps[step] == nil {
			input, err := d.inputKey(step)
			if err != nil {
				return "", err
			}
			d.steps[step] = &plannedStep{number: len(d.steps) + 1, key: digest(key, step, input), input: input}
		}
		key = d.steps[step].key
	}
	return key, nil
}

func (d *dockerBuild) inputKey(step *dockerfile.Step) (string, error) {
	if step.Copy == nil {
		return "", nil
	}
	if from := step.Source(); from != nil {
		key, err := d.addKeys(from)
		return digest(key, step.Copy.Sources), err
	}
	hash := sha256.New()
	err := bundle.Pack(hash, d.context, step.Copy.Sources, nil)
	if errors.Is(err, fs.ErrNotExist) && !store.IsDamage(err) {
		err = fmt.Errorf("%w in the context: check its name, where its links lead, and .dockerignore", err)
	}
	if err != nil {
		return "", invalid(fmt.Errorf("%s: %w", step, err))
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

package build

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func (b *build) prepare(ctx context.Context, e *execution.VM, source origin) error {
	if err := source.complete(ctx, e); err != nil {
		return err
	}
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

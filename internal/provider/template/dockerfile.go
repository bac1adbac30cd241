package template

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// dockerfileAttributes have no defaults, which would be a change to a state that was written without them.
func dockerfileAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"dockerfile":        base.Text("A local [Dockerfile](../guides/dockerfiles.md) to build, instead of `image`. Defaults to `Dockerfile` in `context`. Its content is tracked, so editing it replaces the template and moving it does not."),
		"dockerfile_sha256": schema.StringAttribute{MarkdownDescription: "The SHA-256 of the Dockerfile, with LF line endings.", Computed: true},
		"context":           base.Text("The local directory that `COPY` and `ADD` read. Defaults to the one that holds `dockerfile`. A change to a file that `.dockerignore` does not leave out replaces the template."),
		"context_sha256":    schema.StringAttribute{MarkdownDescription: "The SHA-256 of the context's names, modes and content.", Computed: true},
		"target":            base.Text("The Dockerfile's stage to build. Defaults to the last."+base.Replaces, stringplanmodifier.RequiresReplace()),
		"build_args":        base.ReplacingMap("Values for the Dockerfile's `ARG`s. They are stored with the template, so keep credentials in a `cairn_secret`."),
		"start_from_image": schema.BoolAttribute{
			MarkdownDescription: "Runs the image's `ENTRYPOINT` and `CMD` as the workload. `start`, if given too, takes the place of `CMD`. Defaults to `false`." + base.Replaces,
			Optional:            true,
			PlanModifiers: []planmodifier.Bool{boolplanmodifier.RequiresReplaceIf(
				func(_ context.Context, req planmodifier.BoolRequest, resp *boolplanmodifier.RequiresReplaceIfFuncResponse) {
					resp.RequiresReplace = req.PlanValue.IsUnknown() || req.PlanValue.ValueBool() != req.StateValue.ValueBool()
				}, "", "")},
		},
	}
}

func planDockerfile(ctx context.Context, p *base.Planning[model]) {
	files := client.FindBuildFiles(p.Plan.Dockerfile, p.Plan.Context)
	file := tracked{path.Root("dockerfile"), path.Root("dockerfile_sha256"), p.Prior.Dockerfile, p.Prior.DockerfileSHA256,
		func(string) (*api.Upload, error) { return files.HashDockerfile() }}
	dir := tracked{path.Root("context"), path.Root("context_sha256"), p.Prior.Context, p.Prior.ContextSHA256,
		func(string) (*api.Upload, error) { return hashContext(files) }}
	if known(ctx, p, "dockerfile", "context") {
		// A path that is not given follows from the other.
		if p.Plan.Dockerfile == "" {
			file.source, file.priorSource = dir.source, dir.priorSource
		} else if p.Plan.Context == "" {
			dir.source, dir.priorSource = file.source, file.priorSource
		}
		checkDockerfile(ctx, p, files, file.source)
		file.plan(ctx, p)
		dir.plan(ctx, p)
	} else {
		p.Set(ctx, file.sum, types.StringUnknown())
		p.Set(ctx, dir.sum, types.StringUnknown())
	}
	for _, attribute := range []string{"dockerfile", "dockerfile_sha256", "context", "context_sha256"} {
		p.ReplaceIfChanged(attribute)
	}
}

// hashContext fails if the Dockerfile is not there. An imported path such as "."
// may be relative to some other directory, and this one is then not the context.
func hashContext(files client.BuildFiles) (*api.Upload, error) {
	if _, err := os.Stat(files.Dockerfile); err != nil {
		return nil, err
	}
	return files.HashContext()
}

// checkDockerfile leaves a file that cannot be read to tracked.plan.
func checkDockerfile(ctx context.Context, p *base.Planning[model], files client.BuildFiles, at path.Path) {
	if !p.Plan.FromDockerfile() || !known(ctx, p, "build_args", "target") {
		return
	}
	text, err := files.ReadDockerfile()
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return
	}
	if err == nil {
		_, err = dockerfile.Check(text, dockerfile.Options{Args: p.Plan.BuildArgs, Target: p.Plan.Target})
	}
	if err != nil {
		p.Diagnostics.AddAttributeError(at, "Cannot build "+files.Dockerfile, err.Error())
	}
}

func known(ctx context.Context, p *base.Planning[model], attributes ...string) bool {
	return !slices.ContainsFunc(attributes, func(name string) bool {
		var value attr.Value
		p.Get(ctx, path.Root(name), &value)
		raw, err := value.ToTerraformValue(ctx)
		return err != nil || !raw.IsFullyKnown()
	})
}

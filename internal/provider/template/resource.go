// Package template is the cairn_template resource and data source.
package template

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model = api.TemplateCreate

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name:        "template",
		Description: "A snapshot that sessions start from. The build boots an image once, sets it up, and captures it when its workload is ready. Sessions and checkpoints outlive their template.",
		Attributes:  attributes(),
		Blocks:      blocks,
		RunsGuests:  true,
		CreateWait:  base.Wait{Attribute: "build_timeout", Default: api.DefaultBuildTimeout},
		Validate:    validate,
		Plan:        plan,
		Create:      create,
		Read:        read,
		Update: func(ctx context.Context, op *base.Op[model]) error {
			template, err := op.Client.Templates.Update(ctx, op.ID, api.TemplateUpdate{
				MetaUpdate:    op.MetaUpdate(op.Plan.Naming),
				BuildPolicyID: base.IfChanged(op, "build_policy_id", op.Plan.BuildPolicyID),
				BuildTimeout:  base.IfChanged(op, "build_timeout", op.Plan.BuildTimeout),
				Shared:        base.IfChanged(op, "shared", op.Plan.Shared),
				Warm:          base.IfChanged(op, "warm", op.Plan.Warm),
			})
			return save(op, template, err)
		},
		Delete: func(ctx context.Context, op *base.Op[model]) error { return op.Client.Templates.Delete(ctx, op.ID) },
	})
}

func validate(m model) error {
	toCome := strings.Repeat("0", 64) // stands for an upload
	if m.ImageArchive != "" {
		m.ImageArchiveSHA256 = toCome
	}
	if m.FromDockerfile() {
		m.DockerfileSHA256, m.ContextSHA256 = toCome, toCome
	}
	for name, file := range m.Files {
		if file.Source != "" {
			file.SHA256 = toCome
			m.Files[name] = file
		}
	}
	return m.Validate()
}

// plan decides on nested attributes here, since their own modifiers would run
// before those of their parts.
func plan(ctx context.Context, p *base.Planning[model]) {
	for name := range api.Sorted(p.Plan.Files) {
		planFile(ctx, p, name)
	}
	planArchive(ctx, p)
	planDockerfile(ctx, p)
	p.ReplaceIfChanged("image_archive_sha256")
	p.ReplaceIfChanged("files")
	p.ReplaceIfChanged("ready")
}

func create(ctx context.Context, op *base.Op[model]) error {
	template, err := op.Client.CreateTemplate(base.Linger(ctx), op.Plan, nil)
	if err != nil {
		return err
	}
	op.Save(template)
	template, err = op.Client.WaitTemplate(ctx, template.ID)
	if template != nil && template.State == api.TemplateFailed {
		op.Forget()
	}
	return op.SaveResult(template, err)
}

func read(ctx context.Context, op *base.Op[model]) error {
	template, err := op.Client.Templates.Get(ctx, op.ID)
	if err == nil && gone(template) {
		return base.ErrGone
	}
	if err == nil && template.Project != op.Client.Project() {
		return fmt.Errorf("template %q belongs to project %q, which only shares it: use the cairn_template data source", template.Name, template.Project)
	}
	return save(op, template, err)
}

// save names each upload that has no path, as one made through the API may not.
// Like any path that is gone, that name is valid, and gives way to a file with the same content.
func save(op *base.Op[model], t *api.Template, err error) error {
	if err != nil {
		return err
	}
	name := func(path *string, sum string) {
		if *path == "" && sum != "" {
			*path = "sha256:" + sum
		}
	}
	name(&t.ImageArchive, t.ImageArchiveSHA256)
	if t.Context == "" {
		name(&t.Dockerfile, t.DockerfileSHA256)
	}
	for at, file := range t.Files {
		if file.Content == nil {
			name(&file.Source, file.SHA256)
			t.Files[at] = file
		}
	}
	op.Save(t)
	return nil
}

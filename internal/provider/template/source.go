package template

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

type query struct {
	lookup.Ref
	Project string `json:"project"`
}

// NewSource returns the data source.
func NewSource() datasource.DataSource {
	return lookup.New(lookup.Source[query]{
		Name:        "template",
		Description: "Finds a template of this project, or one that another project has shared.",
		Attributes: lookup.ByRef(lookup.Named(lookup.Pooled(lookup.Attributes{
			"project": schema.StringAttribute{
				MarkdownDescription: "The project that owns it. Defaults to the provider's.", Optional: true, Computed: true,
			},
			"shared":       lookup.Flag("Whether every project can use it."),
			"state":        lookup.Text("`building` or `ready`."),
			"image":        lookup.Text("The image that it was built from, or null for an archive or a Dockerfile."),
			"image_digest": lookup.Text("The digest of that image."),
			"digest":       lookup.Text("The digest of the snapshot."),
			"vcpus":        lookup.Number("Virtual CPUs."),
			"memory_mib":   lookup.Number("Memory, in MiB."),
			"disk_mib":     lookup.Number("The size of the disk, in MiB."),
		}))),
		Read: find,
	})
}

func find(ctx context.Context, c *client.Client, q query) ([]any, error) {
	ref := q.String()
	if q.Project != "" && q.Project != c.Project() {
		ref = q.Project + "/" + ref
	}
	template, err := c.Templates.Get(ctx, ref)
	if err == nil && gone(template) {
		err = fmt.Errorf("template %q has been deleted, or could not be built", template.Name)
	}
	if err != nil {
		return nil, err
	}
	return []any{template, &lookup.Pool{Warm: &template.Warm, WarmReady: &template.WarmReady}}, nil
}

func gone(t *api.Template) bool { return t.State == api.TemplateFailed || !t.DeletedAt.IsZero() }

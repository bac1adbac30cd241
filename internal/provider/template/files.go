package template

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// tracked is a pair of attributes: a local path, and the hash of what is there.
type tracked struct {
	source, sum           path.Path
	priorSource, priorSum string
	hash                  func(string) (*api.Upload, error)
}

func planFile(ctx context.Context, p *base.Planning[model], name string) {
	at := path.Root("files").AtMapKey(name)
	var file types.Object
	p.Get(ctx, at, &file)
	if file.IsUnknown() || file.IsNull() {
		return
	}
	prior := p.Prior.Files[name]
	tracked{at.AtName("source"), at.AtName("sha256"), prior.Source, prior.SHA256, client.HashFile}.plan(ctx, p)
}

func planArchive(ctx context.Context, p *base.Planning[model]) {
	tracked{path.Root("image_archive"), path.Root("image_archive_sha256"), p.Prior.ImageArchive, p.Prior.ImageArchiveSHA256, client.HashArchive}.plan(ctx, p)
}

// plan plans the hash.
//
// A source that cannot be read is only a warning. Another resource may be about
// to write it, and its loss must not stop a destroy.
func (t tracked) plan(ctx context.Context, p *base.Planning[model]) {
	var source types.String
	p.Get(ctx, t.source, &source)
	sum := types.StringUnknown()
	switch {
	case source.IsUnknown():
	case source.ValueString() == "":
		sum = types.StringNull()
	default:
		upload, err := t.hash(source.ValueString())
		switch {
		case err == nil:
			sum = types.StringValue(upload.SHA256)
		case t.priorSource == source.ValueString():
			sum = types.StringValue(t.priorSum)
			if t.priorSum == "" {
				sum = types.StringNull() // a Dockerfile that was sent with no context
			}
			p.Diagnostics.AddAttributeWarning(t.source, "Cannot read source", fmt.Sprintf("%v. The template keeps the content that it was built with.", err))
		default:
			p.Diagnostics.AddAttributeWarning(t.source, "Cannot read source", fmt.Sprintf("%v. Apply will fail unless the file can be read by then.", err))
		}
	}
	p.Set(ctx, t.sum, sum)
	if t.priorSource != "" && sum.ValueString() == t.priorSum {
		p.Set(ctx, t.source, types.StringValue(t.priorSource)) // it has moved, at most
	}
}

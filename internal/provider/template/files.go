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

// planFile plans the hash of one file's source.
//
// A source that cannot be read is only a warning. Another resource may be about
// to write it, and its loss must not stop a destroy.
func planFile(ctx context.Context, p *base.Planning[model], name string) {
	at := path.Root("files").AtMapKey(name)
	var file types.Object
	if p.Get(ctx, at, &file); file.IsUnknown() || file.IsNull() {
		return
	}
	source, _ := file.Attributes()["source"].(types.String)
	prior := p.Prior.Files[name]
	hash := types.StringUnknown()
	switch {
	case source.IsUnknown():
	case source.ValueString() == "":
		hash = types.StringNull()
	default:
		upload, err := client.HashFile(source.ValueString())
		switch {
		case err == nil:
			hash = types.StringValue(upload.SHA256)
		case prior.Source == source.ValueString():
			hash = types.StringValue(prior.SHA256)
			p.Diagnostics.AddAttributeWarning(at.AtName("source"), "Cannot read source", fmt.Sprintf("%v. The template keeps the content that it was built with.", err))
		default:
			p.Diagnostics.AddAttributeWarning(at.AtName("source"), "Cannot read source", fmt.Sprintf("%v. Apply will fail unless the file can be read by then.", err))
		}
	}
	p.Set(ctx, at.AtName("sha256"), hash)
	if prior.Source != "" && hash.ValueString() == prior.SHA256 {
		p.Set(ctx, at.AtName("source"), types.StringValue(prior.Source)) // it has moved, at most
	}
}

// uploadSources sends each file's source, and fills in its hash.
func uploadSources(ctx context.Context, c *client.Client, files map[string]api.File) error {
	for name, file := range api.Sorted(files) {
		if file.Source == "" {
			continue
		}
		upload, err := c.UploadFile(ctx, file.Source)
		if err == nil && file.SHA256 != "" && file.SHA256 != upload.SHA256 {
			err = fmt.Errorf("%s has changed since the plan: plan again", file.Source)
		}
		if err != nil {
			return fmt.Errorf("%s.source: %w", api.Key("files", name), err)
		}
		file.SHA256 = upload.SHA256
		files[name] = file
	}
	return nil
}

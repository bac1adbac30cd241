package base

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Importable is what each resource that New returns offers to `terraform query`
// and to -generate-config-out.
type Importable interface {
	resource.Resource
	// Preview returns the state that importing an object would give, or ErrGone.
	Preview(ctx context.Context, host *Host, id string, diags *diag.Diagnostics) (tftypes.Value, error)
	// Configuration returns what to write so that an imported state plans no change.
	Configuration(ctx context.Context, state tftypes.Value) (tftypes.Value, error)
}

// SchemaOf returns a resource's schema.
func SchemaOf(ctx context.Context, r resource.Resource) schema.Schema {
	var resp resource.SchemaResponse
	r.Schema(ctx, resource.SchemaRequest{}, &resp)
	return resp.Schema
}

// TypeName returns a resource's name in a configuration.
func TypeName(ctx context.Context, r resource.Resource) string {
	var resp resource.MetadataResponse
	r.Metadata(ctx, resource.MetadataRequest{}, &resp)
	return resp.TypeName
}

func (r *kindResource[M]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if _, _, err := r.host.Connect(ctx); err != nil {
		Report(&resp.Diagnostics, "Cannot import "+r.kind.Name, err)
		return
	}
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, importedKey, []byte("true"))...)
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("id"), path.Root("id"), req, resp)
}

func (r *kindResource[M]) Preview(ctx context.Context, host *Host, id string, diags *diag.Diagnostics) (none tftypes.Value, _ error) {
	client, info, err := host.Connect(ctx)
	if err != nil {
		return none, err
	}
	op := &Op[M]{Client: client, ID: id, Importing: true, Diagnostics: diags, clusterID: info.ClusterID, state: &tfsdk.State{}}
	op.saved = tfvalue.Merge(tftypes.NewValue(SchemaOf(ctx, r).Type().TerraformType(ctx), nil), subject{ID: id})
	if op.defaults, err = defaultValues(ctx, r.attributes()); err != nil {
		return none, err
	}
	err = r.kind.Read(ctx, op)
	if errors.Is(err, ErrGone) || op.NotFound(err) {
		return none, ErrGone
	}
	return op.saved, err
}

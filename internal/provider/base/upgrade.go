package base

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// schemaVersion is recorded in state with each resource, and Terraform refuses
// state with a newer one. Raise it, and add to UpgradeState, when an attribute
// changes its type or its meaning.
//
// In version 0, a checkpoint's verify, on_damage and on_destroy were known only
// to Terraform. From version 1 they mirror hostd.
const schemaVersion = 1

func (r *kindResource[M]) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	// The next refresh fills in what is new, and plans to store what hostd lacks.
	keep := func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
		var err error
		resp.State.Raw, err = req.RawState.UnmarshalWithOpts(resp.State.Schema.Type().TerraformType(ctx), tfprotov6.UnmarshalOpts{
			ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true},
		})
		Report(&resp.Diagnostics, "Cannot upgrade the state of a "+r.kind.Name, err)
	}
	return map[int64]resource.StateUpgrader{0: {StateUpgrader: keep}}
}

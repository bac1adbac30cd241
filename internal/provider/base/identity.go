package base

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// IdentitySchema has the ID alone: a name can change, and no other project or cluster has the same ID.
func (r *kindResource[M]) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"id": identityschema.StringAttribute{Description: "The ID that hostd gave it.", RequiredForImport: true},
	}}
}

// identify takes the identity from a state, unless that has no ID.
//
// Terraform 1.11 and state from before identity send none. The framework
// wants one back all the same, even for an object that is gone.
func identify(identity *tfsdk.ResourceIdentity, state tftypes.Value) {
	if id := tfvalue.Attributes(state)["id"]; identity != nil && !id.IsNull() && id.IsKnown() {
		identity.Raw = tftypes.NewValue(identity.Raw.Type(), map[string]tftypes.Value{"id": id})
	}
}

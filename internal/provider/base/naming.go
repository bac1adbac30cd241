package base

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

func namingAttributes() map[string]schema.Attribute {
	notEmpty := []validator.String{stringvalidator.LengthAtLeast(1)}
	return map[string]schema.Attribute{
		"name": schema.StringAttribute{
			MarkdownDescription: "Unique in the project. A change renames the object in place. With neither `name` nor `name_prefix`, hostd makes one up.",
			Optional:            true,
			Computed:            true,
			Validators:          notEmpty,
			PlanModifiers:       []planmodifier.String{stringModifier{"Keeps a generated name while it fits name_prefix.", planName}},
		},
		"name_prefix": schema.StringAttribute{
			MarkdownDescription: "The start of a name that ends in a random suffix. Use it instead of `name` with `create_before_destroy`. It can stand beside only a `name` that it could have made, as after an import.",
			Optional:            true,
			Validators:          notEmpty,
		},
		"labels": StringMap("Your own keys and values. They change in place."),
	}
}

func planName(ctx context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	if !req.ConfigValue.IsNull() || req.StateValue.IsNull() {
		return
	}
	var before, after types.String
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("name_prefix"), &before)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name_prefix"), &after)...)
	resp.PlanValue = types.StringUnknown()
	if !after.IsUnknown() && (after.Equal(before) || strings.HasPrefix(req.StateValue.ValueString(), after.ValueString())) {
		resp.PlanValue = req.StateValue
	}
}

// madeFrom reports whether hostd could have made a resource's name from its prefix.
func madeFrom(resource map[string]tftypes.Value) bool {
	name, prefix := textOf(resource["name"]), textOf(resource["name_prefix"])
	return prefix != "" && strings.HasPrefix(name, prefix) && len(name) == len(api.NewName(prefix))
}

// withoutUsedPrefix lets a name stand beside the prefix that made it, which the
// API refuses. An import has both, and so has the configuration generated from it.
func withoutUsedPrefix(resource tftypes.Value) tftypes.Value {
	parts := tfvalue.Attributes(resource)
	if !madeFrom(parts) {
		return resource
	}
	parts["name_prefix"] = tftypes.NewValue(tftypes.String, nil)
	return tftypes.NewValue(resource.Type(), parts)
}

// MetaUpdate returns the planned change of name and labels.
func (op *Op[M]) MetaUpdate(planned api.Naming) api.MetaUpdate {
	if planned.Name == "" {
		planned.Name = api.NewName(planned.NamePrefix)
	}
	return api.MetaUpdate{Name: IfChanged(op, "name", planned.Name), Labels: IfChanged(op, "labels", planned.Labels)}
}

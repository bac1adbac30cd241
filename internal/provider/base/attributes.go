package base

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/defaults"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Replaces ends the description of an attribute that cannot change in place.
const Replaces = " A change replaces the resource."

// StringMap is an optional map. Like the other collections here it defaults to
// empty, so that null and {} are the same, after an import too.
func StringMap(description string, modifiers ...planmodifier.Map) schema.MapAttribute {
	return schema.MapAttribute{
		MarkdownDescription: description,
		ElementType:         types.StringType,
		Optional:            true,
		Computed:            true,
		Default:             mapdefault.StaticValue(types.MapValueMust(types.StringType, nil)),
		PlanModifiers:       append([]planmodifier.Map{SameLines{}}, modifiers...),
	}
}

// ReplacingMap is an optional map whose change replaces the resource. It has no
// default, so adding one to a schema changes no plan.
func ReplacingMap(description string) schema.MapAttribute {
	unlessBothEmpty := func(_ context.Context, req planmodifier.MapRequest, resp *mapplanmodifier.RequiresReplaceIfFuncResponse) {
		resp.RequiresReplace = req.PlanValue.IsUnknown() || len(req.PlanValue.Elements())+len(req.StateValue.Elements()) > 0
	}
	return schema.MapAttribute{
		MarkdownDescription: description + Replaces,
		ElementType:         types.StringType,
		Optional:            true,
		PlanModifiers:       []planmodifier.Map{SameLines{}, mapplanmodifier.RequiresReplaceIf(unlessBothEmpty, "", "")},
	}
}

// StringList is an optional list.
func StringList(description string, modifiers ...planmodifier.List) schema.ListAttribute {
	return schema.ListAttribute{
		MarkdownDescription: description,
		ElementType:         types.StringType,
		Optional:            true,
		Computed:            true,
		Default:             listdefault.StaticValue(types.ListValueMust(types.StringType, nil)),
		PlanModifiers:       append([]planmodifier.List{SameLines{}}, modifiers...),
	}
}

// ObjectMap is an optional map of objects.
func ObjectMap(description string, attributes map[string]schema.Attribute) schema.MapNestedAttribute {
	object := schema.NestedAttributeObject{Attributes: attributes}
	return schema.MapNestedAttribute{
		MarkdownDescription: description,
		NestedObject:        object,
		Optional:            true,
		Computed:            true,
		Default:             mapdefault.StaticValue(types.MapValueMust(object.Type(), nil)),
	}
}

// Text is an optional string.
func Text(description string, modifiers ...planmodifier.String) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true, PlanModifiers: modifiers}
}

// Words returns choices as a validator takes them.
func Words[T ~string](choices []T) []string {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return words
}

// Choice is one of some words, by default the first.
func Choice[T ~string](description string, choices ...T) schema.StringAttribute {
	words := Words(choices)
	return schema.StringAttribute{
		MarkdownDescription: fmt.Sprintf("%s Defaults to `%s`.", description, words[0]),
		Optional:            true,
		Computed:            true,
		Default:             stringdefault.StaticString(words[0]),
		Validators:          []validator.String{stringvalidator.OneOf(words...)},
	}
}

// Flag is false by default.
func Flag(description string, modifiers ...planmodifier.Bool) schema.BoolAttribute {
	return schema.BoolAttribute{
		MarkdownDescription: description,
		Optional:            true,
		Computed:            true,
		Default:             booldefault.StaticBool(false),
		PlanModifiers:       modifiers,
	}
}

// Fact is a string that hostd supplies, and that an update leaves alone.
func Fact(description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description,
		Computed:            true,
		PlanModifiers:       []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
	}
}

// Parent is the ID of the object that a resource is made from.
func Parent(description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description + Replaces,
		Required:            true,
		PlanModifiers:       []planmodifier.String{MustBeID(), stringplanmodifier.RequiresReplace()},
	}
}

// Remover is a collection of objects that can go to the trash.
type Remover interface {
	Delete(ctx context.Context, ref string) error
	Purge(ctx context.Context, ref string) error
}

// Remove deletes an object in the chosen way.
func Remove(ctx context.Context, from Remover, id string, how api.OnDestroy) error {
	if how == api.OnDestroyPurge {
		return from.Purge(ctx, id)
	}
	return from.Delete(ctx, id)
}

// defaultValues returns the default of each attribute that has one.
func defaultValues(ctx context.Context, attributes map[string]schema.Attribute) (map[string]tftypes.Value, error) {
	values := map[string]tftypes.Value{}
	for name, attribute := range attributes {
		if value := defaultOf(ctx, attribute); value != nil {
			raw, err := value.ToTerraformValue(ctx)
			if err != nil {
				return nil, err
			}
			values[name] = raw
		}
	}
	return values, nil
}

// defaultOf leaves out numbers, since hostd fills those in.
func defaultOf(ctx context.Context, attribute schema.Attribute) attr.Value {
	if a, ok := attribute.(schema.StringAttribute); ok && a.Default != nil {
		var resp defaults.StringResponse
		a.Default.DefaultString(ctx, defaults.StringRequest{}, &resp)
		return resp.PlanValue
	}
	if a, ok := attribute.(schema.BoolAttribute); ok && a.Default != nil {
		var resp defaults.BoolResponse
		a.Default.DefaultBool(ctx, defaults.BoolRequest{}, &resp)
		return resp.PlanValue
	}
	if a, ok := attribute.(schema.ListAttribute); ok && a.Default != nil {
		var resp defaults.ListResponse
		a.Default.DefaultList(ctx, defaults.ListRequest{}, &resp)
		return resp.PlanValue
	}
	if a, ok := attribute.(interface{ MapDefaultValue() defaults.Map }); ok && a.MapDefaultValue() != nil {
		var resp defaults.MapResponse
		a.MapDefaultValue().DefaultMap(ctx, defaults.MapRequest{}, &resp)
		return resp.PlanValue
	}
	return nil
}

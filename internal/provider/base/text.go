package base

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// SameLines plans no change to a list or a map of strings that differs only as
// a file does once it is saved with other line endings. It goes before a
// modifier that replaces.
type SameLines struct{}

func (SameLines) Description(context.Context) string { return "Ignores a change of line endings." }

func (m SameLines) MarkdownDescription(ctx context.Context) string { return m.Description(ctx) }

func (SameLines) PlanModifyList(_ context.Context, req planmodifier.ListRequest, resp *planmodifier.ListResponse) {
	if present(req.StateValue) && present(req.PlanValue) && slices.EqualFunc(req.StateValue.Elements(), req.PlanValue.Elements(), sameText) {
		resp.PlanValue = req.StateValue
	}
}

func (SameLines) PlanModifyMap(_ context.Context, req planmodifier.MapRequest, resp *planmodifier.MapResponse) {
	if present(req.StateValue) && present(req.PlanValue) && maps.EqualFunc(req.StateValue.Elements(), req.PlanValue.Elements(), sameText) {
		resp.PlanValue = req.StateValue
	}
}

func present(value attr.Value) bool { return !value.IsNull() && !value.IsUnknown() }

func sameText(a, b attr.Value) bool {
	return present(a) && present(b) && api.UnixText(a.(types.String).ValueString()) == api.UnixText(b.(types.String).ValueString())
}

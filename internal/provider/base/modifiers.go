package base

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

type stringModifier struct {
	description string
	modify      func(context.Context, planmodifier.StringRequest, *planmodifier.StringResponse)
}

func (m stringModifier) Description(context.Context) string         { return m.description }
func (m stringModifier) MarkdownDescription(context.Context) string { return m.description }

func (m stringModifier) PlanModifyString(ctx context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	m.modify(ctx, req, resp)
}

// Equivalent plans no change between two spellings with the same meaning. The
// framework's own semantic equality applies to results only, never to a plan.
func Equivalent[T comparable](meaning func(string) T) planmodifier.String {
	return stringModifier{
		description: "Ignores a change of spelling.",
		modify: func(_ context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
			if req.StateValue.IsNull() || req.PlanValue.IsNull() || req.PlanValue.IsUnknown() {
				return
			}
			if meaning(req.StateValue.ValueString()) == meaning(req.PlanValue.ValueString()) {
				resp.PlanValue = req.StateValue
			}
		},
	}
}

// SameDuration makes "60m" and "1h" equal.
func SameDuration() planmodifier.String {
	return Equivalent(func(text string) int64 { return int64(api.Duration(text).Value()) })
}

// MustBeID refuses a name where an ID belongs. hostd would accept the name and
// answer with the ID, which every later plan would take for a change. It is
// not a validator, so that a mocked provider's made-up IDs pass.
func MustBeID() planmodifier.String {
	return stringModifier{
		description: "Must be an ID.",
		modify: func(_ context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
			if ref := req.ConfigValue.ValueString(); ref != "" && !api.IsID(ref) {
				resp.Diagnostics.AddAttributeError(req.Path, "Not an ID", fmt.Sprintf(
					"%s: %q is not an ID: use the object's id attribute, or look it up with the cairn command's `show`", req.Path, ref))
			}
		},
	}
}

// AddedLater is for an attribute with a default that an earlier release lacked. State
// from then plans no change for it, even before a refresh has filled it in.
func AddedLater() planmodifier.String {
	return stringModifier{
		description: "Leaves it out until it has been read or set.",
		modify: func(_ context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
			if !req.State.Raw.IsNull() && req.StateValue.IsNull() && req.ConfigValue.IsNull() {
				resp.PlanValue = req.StateValue
			}
		},
	}
}

package base

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// foldPlan makes resp's plan what it would be had no blocks ever been used.
func (bs blocks) foldPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) error {
	prior, config := bs.fold(req.State.Raw), tfvalue.Attributes(bs.fold(req.Config.Raw))
	for _, b := range bs {
		planned := tfvalue.Attributes(resp.Plan.Raw)
		if b.usedIn(req.Config.Raw) {
			planned[b.Attribute] = config[b.Attribute]
		} else if !b.usedIn(req.State.Raw) {
			continue
		}
		resp.Plan.Raw = b.set(resp.Plan.Raw, planned[b.Attribute], blank(planned[b.Name].Type()))
		if err := b.respell(ctx, &resp.Plan, prior, &resp.Diagnostics); err != nil {
			return err
		}
	}
	return nil
}

// importedKey names the entry in private state that marks an imported resource.
const importedKey = "imported"

// unfoldPlan puts a folded plan in the form of the configuration.
//
// An import cannot see that form, so what it filled in stays until it changes.
// Other state must move to the blocks even if they say the same: left in the
// attribute, a sensitive value would lose its mark, and a later plan print it.
func (bs blocks) unfoldPlan(req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse, imported bool) error {
	prior, folded := tfvalue.Attributes(req.State.Raw), tfvalue.Attributes(bs.fold(req.State.Raw))
	for _, b := range bs {
		planned := tfvalue.Attributes(resp.Plan.Raw)
		attribute := planned[b.Attribute]
		switch inBlocks := b.usedIn(req.Config.Raw); {
		case inBlocks && imported && !req.State.Raw.IsNull() && attribute.Equal(folded[b.Attribute]):
			resp.Plan.Raw = b.set(resp.Plan.Raw, prior[b.Attribute], prior[b.Name])
		case inBlocks && !attribute.IsKnown():
			resp.Plan.Raw = b.set(resp.Plan.Raw, blank(attribute.Type()), tfvalue.Attributes(req.Plan.Raw)[b.Name])
		case inBlocks:
			resp.Plan.Raw = blocks{b}.unfold(resp.Plan.Raw, req.Config.Raw)
		case b.usedIn(req.State.Raw):
			// Terraform accepts an earlier spelling only from the attribute's own state.
			written, err := asWritten(attribute, tfvalue.Attributes(req.Config.Raw)[b.Attribute])
			if err != nil {
				return err
			}
			resp.Plan.Raw = b.set(resp.Plan.Raw, written, planned[b.Name])
		}
		// Terraform heeds only a path at which the plan differs from the state.
		if resp.RequiresReplace.Contains(path.Root(b.Attribute)) {
			resp.RequiresReplace.Append(path.Root(b.Name))
		}
	}
	return nil
}

// asWritten returns planned with each string that config has.
func asWritten(planned, config tftypes.Value) (tftypes.Value, error) {
	return tftypes.Transform(planned, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if written := tfvalue.At(config, at); !written.IsNull() && written.Type().Is(tftypes.String) {
			return written, nil
		}
		return value, nil
	})
}

// respell runs the plan modifiers of what is inside the attribute.
func (b Block) respell(ctx context.Context, plan *tfsdk.Plan, prior tftypes.Value, diags *diag.Diagnostics) (err error) {
	plan.Raw, err = tftypes.Transform(plan.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if len(at.Steps()) < 2 || !at.Steps()[0].Equal(tftypes.AttributeName(b.Attribute)) || value.IsNull() {
			return value, nil
		}
		attribute, _ := plan.Schema.AttributeAtTerraformPath(ctx, at) // an element of a collection has none
		before := tfvalue.At(prior, at)
		if before.IsNull() {
			before = tftypes.NewValue(value.Type(), nil)
		}
		switch a := attribute.(type) {
		case schema.StringAttribute:
			req := planmodifier.StringRequest{
				Path:       tfvalue.ParsePath(b.rename(pathText(at))),
				StateValue: typed[types.String](ctx, a, before, diags), PlanValue: typed[types.String](ctx, a, value, diags),
			}
			req.ConfigValue = req.PlanValue
			resp := planmodifier.StringResponse{PlanValue: req.PlanValue}
			for _, modifier := range a.PlanModifiers {
				modifier.PlanModifyString(ctx, req, &resp)
			}
			diags.Append(resp.Diagnostics...)
			return resp.PlanValue.ToTerraformValue(ctx)
		case schema.ListAttribute:
			req := planmodifier.ListRequest{StateValue: typed[types.List](ctx, a, before, diags), PlanValue: typed[types.List](ctx, a, value, diags)}
			resp := planmodifier.ListResponse{PlanValue: req.PlanValue}
			for _, modifier := range a.PlanModifiers {
				modifier.PlanModifyList(ctx, req, &resp)
			}
			diags.Append(resp.Diagnostics...)
			return resp.PlanValue.ToTerraformValue(ctx)
		}
		return value, nil
	})
	return err
}

func typed[T any](ctx context.Context, attribute schema.Attribute, raw tftypes.Value, diags *diag.Diagnostics) T {
	value, err := attribute.GetType().ValueFromTerraform(ctx, raw)
	Report(diags, "Cannot read a block", err)
	result, _ := value.(T)
	return result
}

// pathText writes a path as in api.FieldError.
func pathText(at *tftypes.AttributePath) (text string) {
	for _, step := range at.Steps() {
		switch step := step.(type) {
		case tftypes.AttributeName:
			text += "." + string(step)
		case tftypes.ElementKeyString:
			text += fmt.Sprintf("[%q]", step)
		case tftypes.ElementKeyInt:
			text += fmt.Sprintf("[%d]", step)
		}
	}
	return text[1:]
}

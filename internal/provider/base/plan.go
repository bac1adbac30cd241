package base

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Planning is one call of a Kind's Plan.
type Planning[M any] struct {
	Change[M]
	Diagnostics *diag.Diagnostics

	resp *resource.ModifyPlanResponse
}

// Set changes a planned value. Changed sees the new value; Plan does not.
func (p *Planning[M]) Set(ctx context.Context, at path.Path, value attr.Value) {
	p.Diagnostics.Append(p.resp.Plan.SetAttribute(ctx, at, value)...)
	p.plan = p.resp.Plan.Raw
}

// Get reads a planned value into target, telling null from unknown.
func (p *Planning[M]) Get(ctx context.Context, at path.Path, target any) {
	p.Diagnostics.Append(p.resp.Plan.GetAttribute(ctx, at, target)...)
}

// ReplaceIfChanged plans a replacement if the attribute changes.
func (p *Planning[M]) ReplaceIfChanged(attribute string) {
	if !p.Creating() && p.Changed(attribute) {
		p.resp.RequiresReplace.Append(path.Root(attribute))
	}
}

func (r *kindResource[M]) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	r.blocks().validate(req.Config.Raw, &resp.Diagnostics)
	err := tfvalue.Validate(withoutUsedPrefix(r.blocks().fold(req.Config.Raw)), r.kind.Validate)
	Report(&resp.Diagnostics, "Invalid "+r.kind.Name, r.blocks().restate(req.Config.Raw, err))
}

func (r *kindResource[M]) plan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) error {
	if err := r.blocks().foldPlan(ctx, req, resp); err != nil {
		return err
	}
	imported, diags := req.Private.GetKey(ctx, importedKey)
	resp.Diagnostics.Append(diags...)
	if len(imported) > 0 {
		kept, err := keepImportedJSON(resp.Plan.Raw, r.blocks().fold(req.State.Raw))
		if err != nil {
			return err
		}
		resp.Plan.Raw = kept
	}
	if r.kind.Plan != nil {
		change, err := newChange[M](r.blocks().fold(req.State.Raw), resp.Plan.Raw, r.blocks().fold(req.Config.Raw))
		if err != nil {
			return err
		}
		r.kind.Plan(ctx, &Planning[M]{Change: change, Diagnostics: &resp.Diagnostics, resp: resp})
	}
	return r.blocks().unfoldPlan(req, resp, len(imported) > 0)
}

func (r *kindResource[M]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.State.Raw.IsNull() && resp.Identity != nil {
		// A replacement comes with the identity of what it replaces.
		resp.Identity.Raw = tftypes.NewValue(resp.Identity.Raw.Type(), nil)
	}
	destroying := req.Plan.Raw.IsNull()
	if !destroying {
		Report(&resp.Diagnostics, "Cannot plan "+r.kind.Name, r.plan(ctx, req, resp))
	}
	// Only Plan's replacements are seen here, so a kind that can be protected
	// plans them there rather than with attribute modifiers.
	var protected bool
	if value, ok := tfvalue.Attributes(req.State.Raw)["deletion_protection"]; ok && value.As(&protected) == nil &&
		protected && (destroying || len(resp.RequiresReplace) > 0) {
		resp.Diagnostics.AddAttributeError(path.Root("deletion_protection"), "Protected "+r.kind.Name,
			"This plan would delete a "+r.kind.Name+" that has deletion_protection. To go ahead, first apply deletion_protection = false by itself.")
	}
}

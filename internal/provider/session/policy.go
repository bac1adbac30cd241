package session

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// noEgress means the same as "" in a fork's policy_id, and is what an import gives.
// When OpenTofu or Terraform before 1.14 generates configuration, it writes ""
// as null, which would give the fork its source's policy.
const noEgress = "none"

func forkPolicy() schema.Attribute {
	return base.Text("What the guest may reach. If it is not set, the fork takes its source's latest policy. `\"none\"` and `\"\"` both mean no egress, and an import gives the first.",
		unlessNoEgress{base.MustBeID()}, base.Equivalent(policyID))
}

// unlessNoEgress keeps a modifier from seeing noEgress.
type unlessNoEgress struct{ planmodifier.String }

func (m unlessNoEgress) PlanModifyString(ctx context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	if req.ConfigValue.ValueString() != noEgress {
		m.String.PlanModifyString(ctx, req, resp)
	}
}

// policyID turns a policy_id into the API's.
func policyID(written string) string {
	if written == noEgress {
		return ""
	}
	return written
}

// chosenPolicy returns nil if policy_id is not set.
func (m model) chosenPolicy() *string {
	if m.PolicyID == nil {
		return nil
	}
	return new(policyID(*m.PolicyID))
}

// warnOfOpening is for a change that a plan shows only as an argument that goes away.
func warnOfOpening(p *base.Planning[model]) {
	if prior := p.Prior.chosenPolicy(); p.Prior.CheckpointID != "" && prior != nil && *prior == "" && !p.Configured("policy_id") {
		p.Diagnostics.AddAttributeWarning(path.Root("policy_id"), "This plan opens a fork's egress", fmt.Sprintf(
			"Fork %q reaches nothing now. With no policy_id, it takes its source's latest policy. To keep it closed, set policy_id = %q.", p.Prior.Name, noEgress))
	}
}

// saveForkPolicy writes policy_id as it would be configured: null if it is
// inherited, and in the spelling that it had if there is none by choice.
func saveForkPolicy(op *base.Op[model], fork *api.Session) {
	var own struct {
		PolicyID *string `json:"policy_id"`
	}
	switch before := op.Prior.PolicyID; {
	case fork.PolicyInherited:
	case fork.PolicyID == "" && (op.Importing || before != nil && *before == noEgress):
		own.PolicyID = new(noEgress)
	default:
		own.PolicyID = &fork.PolicyID
	}
	op.Save(&own)
}

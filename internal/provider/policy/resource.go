// Package policy is the cairn_policy resource.
package policy

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model = api.PolicyCreate

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name:        "policy",
		Description: "What sessions may reach, and how the gateway treats their requests. A change applies to running sessions, and a rollback does not undo it.",
		Attributes:  attributes(),
		Blocks:      blocks,
		Validate:    validate,
		Create: func(ctx context.Context, op *base.Op[model]) error {
			return op.SaveResult(op.Client.Policies.Create(base.Linger(ctx), op.Plan))
		},
		Read: func(ctx context.Context, op *base.Op[model]) error {
			return op.SaveResult(op.Client.Policies.Get(ctx, op.ID))
		},
		Update: func(ctx context.Context, op *base.Op[model]) error {
			return op.SaveResult(op.Client.Policies.Update(ctx, op.ID, api.PolicyUpdate{
				MetaUpdate: op.MetaUpdate(op.Plan.Naming),
				Egress:     base.IfChanged(op, "egress", op.Plan.Egress),
			}))
		},
		Delete: func(ctx context.Context, op *base.Op[model]) error { return op.Client.Policies.Delete(ctx, op.ID) },
	})
}

func validate(m model) error {
	for _, rule := range m.Egress {
		for i, route := range rule.Routes {
			// A key or a lookup can name a wildcard of the path, which no stand-in
			// for an unknown path would have.
			if route.Path == "" {
				rule.Routes[i].Key, rule.Routes[i].KeyWindow, rule.Routes[i].Reconcile = nil, "", nil
			}
		}
	}
	return m.Validate()
}

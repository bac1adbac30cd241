// Package ledger is the cairn_ledger resource and the cairn_actions data source.
package ledger

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model = api.LedgerCreate

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name: "ledger",
		Description: "A record of sessions' writes to the outside world, which no rollback rewinds. Each project has one named `default`; " +
			"make another to give some sessions their own declared keys or retention.",
		Attributes: map[string]schema.Attribute{
			"retention": schema.StringAttribute{
				MarkdownDescription: "How long records are kept once their family has no session or checkpoint, such as `12h` or `30d`. Defaults to `" + string(api.DefaultRetention) + "`.",
				Optional:            true,
				Computed:            true,
				Default:             stringdefault.StaticString(string(api.DefaultRetention)),
				Validators:          []validator.String{stringvalidator.LengthAtLeast(1)},
				PlanModifiers:       []planmodifier.String{base.SameDuration()},
			},
			"deletion_protection": base.Flag("Makes both Terraform and hostd refuse to delete it."),
		},
		Validate: model.Validate,
		Create: func(ctx context.Context, op *base.Op[model]) error {
			return op.SaveResult(op.Client.Ledgers.Create(base.Linger(ctx), op.Plan))
		},
		Read:   read,
		Update: update,
		Delete: func(ctx context.Context, op *base.Op[model]) error { return op.Client.Ledgers.Delete(ctx, op.ID) },
	})
}

func read(ctx context.Context, op *base.Op[model]) error {
	ledger, err := op.Client.Ledgers.Get(ctx, op.ID)
	if err == nil && !ledger.DeletedAt.IsZero() {
		return base.ErrGone
	}
	return op.SaveResult(ledger, err)
}

func update(ctx context.Context, op *base.Op[model]) error {
	return op.SaveResult(op.Client.Ledgers.Update(ctx, op.ID, api.LedgerUpdate{
		MetaUpdate:         op.MetaUpdate(op.Plan.Naming),
		Retention:          base.IfChanged(op, "retention", op.Plan.Retention),
		DeletionProtection: base.IfChanged(op, "deletion_protection", op.Plan.DeletionProtection),
	}))
}

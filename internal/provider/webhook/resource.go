// Package webhook is the cairn_webhook resource.
package webhook

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model = api.WebhookCreate

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name:        "webhook",
		Description: "Sends events to a URL, at least once and in order, signed as Standard Webhooks says. It gets the events from its creation on.",
		Attributes: map[string]schema.Attribute{
			"url": schema.StringAttribute{
				MarkdownDescription: "Where each event is posted. A private or loopback address needs hostd's `--allow-private-egress`. A change keeps the backlog.",
				Required:            true,
			},
			"events": base.StringList("The types to send, such as `action.in_doubt` or `session.*`. By default, all."),
			"secret_id": schema.StringAttribute{
				MarkdownDescription: "The secret to sign with. Its value is 16 or more random bytes in base64, with or without `whsec_` before them.",
				Required:            true,
				PlanModifiers:       []planmodifier.String{base.MustBeID()},
			},
			"cluster": base.Flag("Sends the cluster's events, such as its hosts', instead of the project's."+base.Replaces, boolplanmodifier.RequiresReplace()),
		},
		Validate: model.Validate,
		Create: func(ctx context.Context, op *base.Op[model]) error {
			return op.SaveResult(op.Client.Webhooks.Create(base.Linger(ctx), op.Plan))
		},
		Read: func(ctx context.Context, op *base.Op[model]) error {
			return op.SaveResult(op.Client.Webhooks.Get(ctx, op.ID))
		},
		Update: update,
		Delete: func(ctx context.Context, op *base.Op[model]) error { return op.Client.Webhooks.Delete(ctx, op.ID) },
	})
}

func update(ctx context.Context, op *base.Op[model]) error {
	return op.SaveResult(op.Client.Webhooks.Update(ctx, op.ID, api.WebhookUpdate{
		MetaUpdate: op.MetaUpdate(op.Plan.Naming),
		URL:        base.IfChanged(op, "url", op.Plan.URL),
		// A nil list would be sent as null, which changes nothing.
		Events:   base.IfChanged(op, "events", append([]string{}, op.Plan.Events...)),
		SecretID: base.IfChanged(op, "secret_id", op.Plan.SecretID),
	}))
}

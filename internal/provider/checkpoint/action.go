package checkpoint

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// NewAction returns the action.
func NewAction() action.Action {
	return base.NewAction(base.Action[api.CheckpointCreate]{
		Name:        "checkpoint",
		Description: "Captures a session each time that it is invoked. Terraform does not manage the checkpoint, so no destroy removes it.",
		Failure:     "Cannot capture the session",
		Attributes: map[string]schema.Attribute{
			"session_id":  base.Target("The session or fork to capture."),
			"name":        schema.StringAttribute{MarkdownDescription: "The checkpoint's name, which must be free. With neither `name` nor `name_prefix`, hostd makes one up.", Optional: true},
			"name_prefix": schema.StringAttribute{MarkdownDescription: "The start of a name that ends in a random suffix.", Optional: true},
			"labels":      schema.MapAttribute{MarkdownDescription: "Your own keys and values.", ElementType: types.StringType, Optional: true},
			"keep": schema.Int64Attribute{
				MarkdownDescription: "Then purges all but this many of the session's unnamed checkpoints, keeping the latest.",
				Optional:            true,
				Validators:          []validator.Int64{int64validator.AtLeast(1)},
			},
			"deletion_protection": schema.BoolAttribute{MarkdownDescription: "Makes hostd refuse to delete it.", Optional: true},
		},
		Validate: api.CheckpointCreate.Validate,
		Invoke:   invoke,
	})
}

func invoke(ctx context.Context, in *base.Invocation[api.CheckpointCreate]) error {
	in.Progress("Capturing session %s", in.Config.SessionID)
	checkpoint, err := in.Client.Checkpoints.Create(ctx, in.Config)
	if api.HasCode(err, api.CodeNameTaken) {
		return fmt.Errorf("%w\n\nFor an action that is invoked more than once, use name_prefix", err)
	}
	if err != nil {
		return err
	}
	in.Progress("Checkpoint %s (%s) is stored.", checkpoint.Name, checkpoint.ID)
	warnOfDamage(in.Diagnostics, checkpoint.Name, verifyNew(ctx, in.Client, checkpoint.ID))
	return nil
}

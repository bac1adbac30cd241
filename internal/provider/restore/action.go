package restore

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// NewAction returns the action.
func NewAction() action.Action {
	return base.NewAction(base.Action[model]{
		Name:        "restore",
		Description: "Rolls a session back to a checkpoint each time that it is invoked. Memory and disk go back; the policy, the ledger and the outside world do not.",
		Failure:     "Cannot roll the session back",
		Attributes: map[string]schema.Attribute{
			"session_id":    base.Target("The session or fork to roll back. A suspended one stays suspended."),
			"checkpoint_id": base.Target("A checkpoint of its family, or one that it descends from."),
			"request_id": schema.StringAttribute{
				MarkdownDescription: "Your name for this rollback, unique in the project. With it, invoking the action again rolls nothing back.",
				Optional:            true,
				Validators:          []validator.String{stringvalidator.LengthAtLeast(1)},
			},
			"from_disk": schema.BoolAttribute{
				MarkdownDescription: "Boots the checkpoint's disk, which works on any host. The session gets its files, but not its memory or processes.",
				Optional:            true,
			},
			"discard": schema.BoolAttribute{MarkdownDescription: "Takes no safety checkpoint, for a guest that cannot be captured.", Optional: true},
		},
		Validate: model.Validate,
		Invoke:   invoke,
	})
}

func invoke(ctx context.Context, in *base.Invocation[model]) error {
	in.Progress("Rolling session %s back to %s", in.Config.SessionID, in.Config.CheckpointID)
	restore, repeat, err := rollBack(ctx, in.Client, in.Config, in.Diagnostics)
	if err != nil {
		return err
	}
	if repeat {
		in.Progress("Nothing was rolled back: the request_id %q has been used.", restore.RequestID)
		return nil
	}
	in.Progress("Rolled back. Actions not undone: %d.", restore.ActionsNotUndoneCount)
	if restore.SafetyCheckpointID != "" {
		in.Progress("What was left behind is checkpoint %s, in the trash.", restore.SafetyCheckpointID)
	}
	return nil
}

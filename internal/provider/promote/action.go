// Package promote is the cairn_promote action.
package promote

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model = api.PromotionCreate

// NewAction returns the action.
func NewAction() action.Action {
	return base.NewAction(base.Action[model]{
		Name: "promote",
		Description: "Sends a staged session's proposals in order, lets it write directly, and rejects its siblings' proposals. " +
			"It stops at the first that does not succeed. Invoking it again carries on from there, and repeats no write that the service accepted.",
		Failure: "Cannot promote the session",
		Attributes: map[string]schema.Attribute{
			"session_id": base.Target("The staged session or fork."),
			"dry_run":    schema.BoolAttribute{MarkdownDescription: "Only lists what would be sent, and fails if the promotion would be refused.", Optional: true},
			"force":      schema.BoolAttribute{MarkdownDescription: "Sends proposals that contain a provisional ID, and passes over expired ones.", Optional: true},
		},
		Validate: model.Validate,
		Invoke:   invoke,
	})
}

func invoke(ctx context.Context, in *base.Invocation[model]) error {
	session, trial := in.Config.SessionID, in.Config
	trial.DryRun = true
	plan, err := in.Client.Promote(ctx, trial)
	if err != nil {
		return err
	}
	if plan.Promoted {
		in.Progress("Session %s has already been promoted. Nothing was sent.", session)
		return nil
	}
	for i, p := range plan.Proposals {
		in.Progress("Proposal %d of %d is %s: %q", i+1, len(plan.Proposals), p.ID, p.Method+" "+p.Origin+p.Path)
	}
	if plan.Obstacle != "" {
		return errors.New("nothing was sent: " + plan.Obstacle)
	}
	if in.Config.DryRun {
		in.Progress("This is a dry run. Nothing was sent.")
		return nil
	}
	in.Progress("Promoting session %s", session)
	// The ID, in case the name has passed to another session since the list was shown.
	done, err := in.Client.Promote(ctx, model{SessionID: plan.SessionID, Force: in.Config.Force})
	if err != nil {
		return fmt.Errorf("%w\n\nWhat has been sent stays sent, and `cairn proposal list --session %s` shows it. "+
			"Invoke the action again to carry on, or give up with `cairn promote %[2]s --abandon`", err, plan.SessionID)
	}
	in.Progress("Session %s now writes directly.", session)
	if done.Rejected > 0 {
		in.Progress("Rejected %d of its siblings' proposals.", done.Rejected)
	}
	return nil
}

// Package restore is the cairn_restore resource and action.
package restore

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model struct {
	api.RestoreCreate
	SessionID string `json:"session_id"`
}

// outcome leaves out the session and the checkpoint, which stay as configured.
type outcome struct {
	ID                    string        `json:"id"`
	CreatedAt             time.Time     `json:"created_at"`
	SafetyCheckpointID    string        `json:"safety_checkpoint_id"`
	ActionsNotUndone      *[]api.Action `json:"actions_not_undone"`
	ActionsNotUndoneCount *int          `json:"actions_not_undone_count"`
}

func outcomeOf(r *api.Restore) *outcome {
	return &outcome{r.ID, r.CreatedAt, r.SafetyCheckpointID, &r.ActionsNotUndone, &r.ActionsNotUndoneCount}
}

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name: "restore",
		Description: "Rolls a session back to a checkpoint, once for each `request_id`. Memory and disk go back; the policy, the ledger and the outside world do not. " +
			"Destroying the resource undoes nothing.",
		Attributes: attributes(),
		Unnamed:    true,
		Validate:   model.Validate,
		Plan:       plan,
		Create:     create,
		Read:       read,
		Update:     func(context.Context, *base.Op[model]) error { return nil },
	})
}

func plan(_ context.Context, p *base.Planning[model]) {
	if !p.Changed("request_id") && (p.Changed("session_id") || p.Changed("checkpoint_id")) {
		p.Diagnostics.AddAttributeWarning(path.Root("request_id"), "Nothing is rolled back", fmt.Sprintf(
			"The rollback %q has already happened. To roll back again, change request_id.", p.Prior.RequestID))
	}
}

func create(ctx context.Context, op *base.Op[model]) error {
	restore, _, err := rollBack(ctx, op.Client, op.Plan, op.Diagnostics)
	if err == nil {
		op.Save(outcomeOf(restore))
	}
	return err
}

// rollBack warns of what was not undone, or that the request_id is a repeat.
func rollBack(ctx context.Context, c *client.Client, m model, diags *diag.Diagnostics) (_ *api.Restore, repeat bool, _ error) {
	earlier, notFound := c.FindRestore(ctx, m.RequestID)
	// This is sent even for a repeat, which finishes a rollback that was cut short.
	restore, err := c.Restore(ctx, m.SessionID, m.RestoreCreate)
	if err != nil {
		return nil, false, err
	}
	repeat = notFound == nil && earlier.ID == restore.ID
	switch {
	case repeat:
		diags.AddAttributeWarning(path.Root("request_id"), "Nothing was rolled back", fmt.Sprintf(
			"The request_id %q rolled the session back to %s at %s. To roll back again, change it.",
			restore.RequestID, restore.CheckpointID, restore.CreatedAt.Format(time.RFC3339)))
	case restore.ActionsNotUndoneCount > 0:
		diags.AddWarning("Some actions were not undone", fmt.Sprintf(
			"The outside world has had %d that the restored guest knows nothing of. Repeating one replays its answer, and a different write to the same service is held. "+
				"`cairn ledger holds %s` shows what holds it, and `cairn ledger waive` lifts a hold.", restore.ActionsNotUndoneCount, restore.SessionID))
	}
	return restore, repeat, nil
}

// read never finds a rollback gone, since that would plan a second one.
func read(ctx context.Context, op *base.Op[model]) error {
	if !op.Importing {
		return nil
	}
	restore, err := op.Client.FindRestore(ctx, op.ID)
	if err == nil {
		op.Save(restore, outcomeOf(restore))
	}
	return err
}

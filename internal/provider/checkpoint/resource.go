// Package checkpoint is the cairn_checkpoint resource and action, and the data sources
// that read checkpoints.
//
// A checkpoint cannot be made again. So one that is lost or damaged stays in
// state as drift, and is replaced only at the user's word.
package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name: "checkpoint",
		Description: "A named snapshot of a session's memory and disk. The session runs on, and the checkpoint outlives it. " +
			"Each refresh verifies the checkpoint, and damage shows in the plan.",
		Attributes: attributes(),
		Validate:   func(m model) error { return m.Naming.Validate() },
		Plan:       plan,
		Create:     create,
		Read:       read,
		Update:     update,
		Delete: func(ctx context.Context, op *base.Op[model]) error {
			return base.Remove(ctx, op.Client.Checkpoints, op.ID, op.Prior.OnDestroy)
		},
	})
}

func create(ctx context.Context, op *base.Op[model]) error {
	checkpoint, err := op.Client.Checkpoints.Create(base.Linger(ctx), op.Plan.CheckpointCreate)
	if err != nil {
		return err
	}
	op.Save(checkpoint)
	report(op, checkpoint.Name, verifyNew(ctx, op.Client, checkpoint.ID))
	return nil
}

// verifyNew checks a capture, which shares data with earlier ones and so can inherit their damage.
// If the check itself fails, it finds none: an error would taint the checkpoint, and the next refresh repeats it.
func verifyNew(ctx context.Context, c *client.Client, id string) *api.Verification {
	found, err := c.Verify(ctx, id, api.VerifyQuick)
	if err != nil {
		return &api.Verification{Integrity: api.IntegrityOK}
	}
	return found
}

func report(op *base.Op[model], name string, found *api.Verification) {
	op.Save(describe(found))
	warnOfDamage(op.Diagnostics, name, found)
}

func warnOfDamage(diags *diag.Diagnostics, name string, found *api.Verification) {
	if found.Integrity != api.IntegrityOK {
		diags.AddWarning(fmt.Sprintf("Checkpoint %q is %s", name, found.Integrity), found.Cause)
	}
}

// finding is a verification under the names of its attributes.
type finding struct {
	Integrity api.Integrity `json:"integrity"`
	// Cause is never null, so that it can go in a message.
	Cause      *string   `json:"integrity_cause"`
	ScrubbedAt time.Time `json:"scrubbed_at"`
}

func describe(v *api.Verification) *finding {
	return &finding{Integrity: v.Integrity, Cause: &v.Cause, ScrubbedAt: v.ScrubbedAt}
}

// purged describes a checkpoint of which hostd has no record.
func purged() *api.Verification {
	return &api.Verification{Integrity: api.IntegrityMissing, Cause: "it was purged, or its time in the trash ran out"}
}

func read(ctx context.Context, op *base.Op[model]) error {
	found, err := inspect(ctx, op)
	if op.NotFound(err) && !op.Importing {
		found, err = purged(), nil
	}
	if err != nil {
		return err
	}
	report(op, cmp.Or(op.Prior.Name, op.ID), found)
	return nil
}

func inspect(ctx context.Context, op *base.Op[model]) (*api.Verification, error) {
	checkpoint, err := op.Client.Checkpoints.Get(ctx, op.ID)
	if err != nil {
		return nil, err
	}
	op.Save(checkpoint)
	if op.Importing {
		op.Save(&struct {
			SessionID string `json:"session_id"`
		}{checkpoint.CapturedFrom})
	}
	return op.Client.Verify(ctx, checkpoint.ID, cmp.Or(op.Prior.Verify, checkpoint.Verify, api.VerifyQuick))
}

func update(ctx context.Context, op *base.Op[model]) error {
	found, err := change(ctx, op)
	if op.NotFound(err) {
		found, err = purged(), nil
	}
	if err != nil {
		return err
	}
	op.Save(describe(found))
	if found.Integrity == api.IntegrityOK {
		return nil
	}
	return fmt.Errorf("it is %s and cannot be repaired: %s\n\n"+
		"To capture the session as it is now, use `terraform apply -replace=ADDRESS`, or set on_damage = %q. "+
		"To give the checkpoint up, remove it from the configuration", found.Integrity, found.Cause, api.OnDamageRecapture)
}

// change makes the planned changes before the repair, so that a damaged
// checkpoint can lose its deletion_protection, and one whose name was taken
// while it lay in the trash can come back under another.
func change(ctx context.Context, op *base.Op[model]) (*api.Verification, error) {
	checkpoint, err := op.Client.Checkpoints.Update(ctx, op.ID, api.CheckpointUpdate{
		MetaUpdate:         op.MetaUpdate(op.Plan.Naming),
		DeletionProtection: base.IfChanged(op, "deletion_protection", op.Plan.DeletionProtection),
		Verify:             base.IfChanged(op, "verify", op.Plan.Verify),
		OnDamage:           base.IfChanged(op, "on_damage", op.Plan.OnDamage),
		OnDestroy:          base.IfChanged(op, "on_destroy", op.Plan.OnDestroy),
		Warm:               base.IfChanged(op, "warm", op.Plan.Warm),
	})
	if err != nil {
		return nil, err
	}
	op.Save(checkpoint)
	if op.Prior.Integrity == api.IntegrityOK {
		return &api.Verification{Integrity: api.IntegrityOK}, nil
	}
	op.Save(&finding{Integrity: op.Prior.Integrity, Cause: &op.Prior.Cause})
	if op.Prior.Integrity == api.IntegrityDeleted {
		if _, err := op.Client.Undelete(ctx, op.ID); err != nil {
			return nil, fmt.Errorf("taking it out of the trash: %w", err)
		}
	}
	// A quick check could pass over the corruption that a full one found.
	mode := op.Plan.Verify
	if op.Prior.Integrity == api.IntegrityCorrupt {
		mode = api.VerifyFull
	}
	return op.Client.Verify(ctx, op.ID, mode)
}

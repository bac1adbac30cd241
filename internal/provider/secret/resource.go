// Package secret is the cairn_secret resource.
package secret

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name:        "secret",
		Description: "A credential that the gateway adds to requests. Its value reaches neither a guest nor Terraform's state or plan.",
		Attributes:  attributes(),
		Validate:    model.validate,
		Plan:        plan,
		Create:      create,
		Read: func(ctx context.Context, op *base.Op[model]) error {
			secret, err := op.Client.Secrets.Get(ctx, op.ID)
			return save(op, secret, err)
		},
		Update: update,
		Delete: func(ctx context.Context, op *base.Op[model]) error { return op.Client.Secrets.Delete(ctx, op.ID) },
	})
}

func plan(ctx context.Context, p *base.Planning[model]) {
	if !p.Creating() && !p.Changed("value_wo_version") {
		return
	}
	p.Set(ctx, path.Root("revision"), types.Int64Unknown())
	if !p.Configured("value_wo") {
		p.Diagnostics.AddAttributeError(path.Root("value_wo"), "No value for the secret",
			"value_wo is required to create a secret, and whenever value_wo_version changes.")
	}
}

func create(ctx context.Context, op *base.Op[model]) error {
	request := api.SecretCreate{Naming: op.Plan.Naming, ValueVersion: op.Plan.Version, ExpiresAt: instant(op.Plan.ExpiresAt)}
	api.Set(&request.Value, op.Config.value())
	secret, err := op.Client.Secrets.Create(base.Linger(ctx), request)
	return save(op, secret, err)
}

func update(ctx context.Context, op *base.Op[model]) error {
	change := api.SecretUpdate{
		MetaUpdate: op.MetaUpdate(op.Plan.Naming),
		ExpiresAt:  base.IfChanged(op, "expires_at", instant(op.Plan.ExpiresAt)),
	}
	if op.Changed("value_wo_version") {
		change.Value, change.ValueVersion = op.Config.value(), &op.Plan.Version
	}
	secret, err := op.Client.Secrets.Update(ctx, op.ID, change)
	return save(op, secret, err)
}

func save(op *base.Op[model], secret *api.Secret, err error) error {
	if err != nil {
		return err
	}
	op.Save(secret, &struct {
		Version int64 `json:"value_wo_version"`
	}{secret.ValueVersion})
	return nil
}

// instant reads a time that has been validated. For none it gives the zero
// time, which to the API means never.
func instant(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t.UTC()
}

package cli

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// setSecret rotates the secret that has ref as its name or its whole ID, or
// else creates one. A new name may look like the beginning of another's ID.
func (a *app) setSecret(ctx context.Context, ref string, update api.SecretUpdate) (*api.Secret, error) {
	found, err := a.client.Secrets.Get(ctx, ref)
	switch {
	case err == nil && (found.Name == ref || found.ID == ref):
		return a.client.Secrets.Update(ctx, found.ID, update)
	case err == nil, api.HasCode(err, api.CodeNotFound) && !api.IsID(ref), api.HasCode(err, api.CodeInvalid) && api.IsIDPrefix(ref):
		create := api.SecretCreate{Naming: api.Naming{Name: ref}, Value: *update.Value}
		api.Set(&create.ExpiresAt, update.ExpiresAt)
		return a.client.Secrets.Create(ctx, create)
	}
	return nil, err
}

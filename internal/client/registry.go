package client

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// registryAuth returns what this user's Docker or Podman has for an image's
// registry, or nil. It may run a credential helper, and calls no registry.
func registryAuth(ctx context.Context, reference string) (*api.RegistryAuth, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	var found *authn.AuthConfig
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context())
	if err == nil {
		found, err = authn.Authorization(ctx, authenticator)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot get Docker's credentials for %s (%w): mend its config.json, or set DOCKER_CONFIG to another directory", ref.Context().RegistryStr(), err)
	}
	auth := api.RegistryAuth{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}
	if auth == (api.RegistryAuth{}) {
		return nil, nil
	}
	return &auth, nil
}

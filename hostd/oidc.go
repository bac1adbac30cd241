package main

import (
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/sso"
)

func oidcFlags(flags *pflag.FlagSet, config *sso.Config) {
	flags.StringVar(&config.Issuer, "oidc-issuer", "", "the URL of an OpenID Connect provider that signs people in to the console")
	flags.StringVar(&config.ClientID, "oidc-client-id", "", "the console's client ID there")
	flags.StringVar(&config.SecretFile, "oidc-client-secret-file", "", "a file that holds that client's secret, if it has one")
	flags.StringSliceVar(&config.Scopes, "oidc-scopes", []string{"email", "profile"}, "the scopes to ask for, besides openid")
	flags.StringVar(&config.GroupsClaim, "oidc-groups-claim", "groups", "the ID token's claim that lists a person's groups")
	flags.StringArrayVar(&config.Roles, "oidc-role", nil, "GROUP=PROJECT:ROLE gives a group's members a role, in every project if that is *; repeatable")
}

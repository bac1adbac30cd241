package policy

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

func credentialAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"secret_id": required("The `cairn_secret` to send, to sign with or to get tokens by.", base.MustBeID()),
		"type":      base.Text("`static` (the default) sends the secret itself. `aws_sigv4` signs each request with it. `oauth2` and `github_app` exchange it for tokens."),
		"header":    base.Text("For `static`: the header that carries it. Give this or `username`.", base.Equivalent(strings.ToLower)),
		"prefix":    base.Text("For `static`: text to put before the secret in `header`, such as `\"Bearer \"`."),
		"username":  base.Text("For `static`: sends the secret as this user's password, by HTTP Basic."),
		"env":       base.Text("A variable that commands get with a placeholder in it, for SDKs that will not start without a key."),
		"allow_plaintext": schema.BoolAttribute{
			MarkdownDescription: "Sends the secret over plain HTTP too. By default it travels only over TLS.",
			Optional:            true,
		},

		"access_key_id": base.Text("For `aws_sigv4`: the ID of the access key. Leave it out if the secret is JSON that has an `AccessKeyId`."),
		"region":        base.Text("For `aws_sigv4`: the region that commands get as their default, and that a request is signed for if it names none."),
		"service":       base.Text("For `aws_sigv4`: the service, such as `s3`, to sign for when the guest has not signed. It needs `region`."),

		"token_url": base.Text("For `oauth2`, which requires it: the token endpoint."),
		"client_id": base.Text("For `oauth2`, which requires it: the client's ID."),
		"grant_type": base.Text("For `oauth2`: `client_credentials` (the default), where the secret is the client's, or `refresh_token`, " +
			"where it is a refresh token, or JSON with `refresh_token` and `client_secret`."),
		"scopes":       list(types.StringType, "For `oauth2` with client credentials: the scopes to ask for."),
		"token_params": textMap("For `oauth2` with client credentials: further parameters for the token endpoint, such as `audience`."),

		"app_id":          base.Text("For `github_app`, which requires it: the app's ID or client ID. The secret is its private key."),
		"installation_id": base.Text("For `github_app`, which requires it: the installation to get tokens for."),
		"api_url":         base.Text("For `github_app`: where GitHub's API is. Defaults to `https://api.github.com`."),
		"repositories":    list(types.StringType, "For `github_app`: the only repositories that tokens reach, named without their owner. Defaults to all of the installation's."),
		"permissions":     textMap("For `github_app`: all that tokens may do, such as `{ contents = \"read\" }`. Defaults to all that the installation may."),
	}
}

func textMap(description string) schema.Attribute {
	return schema.MapAttribute{MarkdownDescription: description, ElementType: types.StringType, Optional: true}
}

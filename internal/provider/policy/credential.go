package policy

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

func credentialAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"secret_id": required("The `cairn_secret` to send.", base.MustBeID()),
		"header":    base.Text("The header that carries it. Give this or `username`.", base.Equivalent(strings.ToLower)),
		"prefix":    base.Text("Text to put before the secret in `header`, such as `\"Bearer \"`."),
		"username":  base.Text("Sends the secret as this user's password, by HTTP Basic."),
		"env":       base.Text("A variable that commands get with a placeholder in it, for SDKs that will not start without a key."),
		"allow_plaintext": schema.BoolAttribute{
			MarkdownDescription: "Sends the secret over plain HTTP too. By default it travels only over TLS.",
			Optional:            true,
		},
	}
}

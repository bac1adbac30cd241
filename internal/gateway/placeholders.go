package gateway

import (
	"cmp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// addPlaceholders adds to env what a credential's clients need before they will start. c may be nil.
func addPlaceholders(env map[string]string, c *api.Credential) {
	if c != nil && c.Env != "" {
		env[c.Env] = Placeholder
	}
	if !c.Signs() {
		return
	}
	env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"] = Placeholder, Placeholder
	if c.Region != "" {
		// boto3 reads the second, and most other SDKs the first.
		region := cmp.Or(env["AWS_REGION"], c.Region)
		env["AWS_REGION"], env["AWS_DEFAULT_REGION"] = region, region
	}
}

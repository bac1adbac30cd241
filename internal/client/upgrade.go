package client

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CheckUpgrade lists what no host could restore after a change. It changes nothing.
func (c *Client) CheckUpgrade(ctx context.Context, check api.UpgradeCheck) (*api.UpgradeReport, error) {
	return post[api.UpgradeReport](ctx, c, check, "upgrade-checks")
}

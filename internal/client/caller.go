package client

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Caller says what the client's token allows. Any token may ask.
func (c *Client) Caller(ctx context.Context) (*api.Caller, error) {
	return get[api.Caller](ctx, c, nil, "caller")
}

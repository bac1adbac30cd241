package client

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// GC collects the cluster's store, and returns when that is done.
func (c *Client) GC(ctx context.Context, req api.GCRequest) (*api.GCReport, error) {
	return post[api.GCReport](ctx, c, req, "gc")
}

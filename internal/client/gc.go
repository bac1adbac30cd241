package client

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// GC collects the cluster's store, and returns when that is done.
func (c *Client) GC(ctx context.Context, req api.GCRequest) (*api.GCReport, error) {
	return post[api.GCReport](ctx, c, req, "gc")
}

// StoreStatus says what of the store is under which key.
func (c *Client) StoreStatus(ctx context.Context) (*api.StoreStatus, error) {
	return get[api.StoreStatus](ctx, c, nil, "store")
}

// EncryptStore puts all of the store under its newest data key, and returns when that is done.
func (c *Client) EncryptStore(ctx context.Context, req api.RewriteRequest) (*api.StoreStatus, error) {
	return post[api.StoreStatus](ctx, c, req, "store", "encrypt")
}

// RotateStoreKey puts all of the store under a new data key, and returns when that is done.
func (c *Client) RotateStoreKey(ctx context.Context, req api.RewriteRequest) (*api.StoreStatus, error) {
	return post[api.StoreStatus](ctx, c, req, "store", "rotate-key")
}

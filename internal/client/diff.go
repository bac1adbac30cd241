package client

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Diff compares two sessions or checkpoints of one lineage. Either may begin with
// "session:" or "checkpoint:". A path that is not empty narrows the files to those at or under it.
func (c *Client) Diff(ctx context.Context, a, b, path string) (*api.Diff, error) {
	return get[api.Diff](ctx, c, nonEmpty(map[string]string{"a": a, "b": b, "path": path}), "diff")
}

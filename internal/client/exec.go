package client

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Execs holds the records of commands that Terraform ran. They have no names,
// and cannot be listed.
func (c *Client) Execs() Collection[api.Exec, api.ExecCreate, api.ExecUpdate] {
	return Collection[api.Exec, api.ExecCreate, api.ExecUpdate]{client: c, kind: "execs"}
}

// ExecDetail returns a recorded command's inputs and output, which a read-only token cannot.
func (c *Client) ExecDetail(ctx context.Context, id string) (*api.ExecDetail, error) {
	return get[api.ExecDetail](ctx, c, nil, "execs", id, "detail")
}

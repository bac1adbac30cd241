package client

import (
	"context"
	"io"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
)

// Hardware describes the machine of the hostd that answers.
func (c *Client) Hardware(ctx context.Context) (*baseline.Hardware, error) {
	return get[baseline.Hardware](ctx, c, nil, "bench", "hardware")
}

// HoldBare has hostd take a snapshot for the bare VMM, and keep it until the result is closed or ctx ends.
func (c *Client) HoldBare(ctx context.Context) (io.Closer, error) {
	resp, err := c.open(ctx, &request{method: http.MethodPost, path: []string{"bench", "bare"}}, "")
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// RestoreBare times one restore of that snapshot.
func (c *Client) RestoreBare(ctx context.Context) (*baseline.BareRestore, error) {
	return post[baseline.BareRestore](ctx, c, nil, "bench", "bare", "restores")
}

// WaitingVMs measures those of a template's or a checkpoint's pool, on the host that answers.
func (c *Client) WaitingVMs(ctx context.Context, id string) (*baseline.WaitingVMs, error) {
	return get[baseline.WaitingVMs](ctx, c, nil, "bench", "pools", id)
}

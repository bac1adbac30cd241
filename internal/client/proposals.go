package client

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Proposals lists those that match, oldest first.
func (c *Client) Proposals(ctx context.Context, filter api.ProposalFilter) ([]api.Proposal, error) {
	return list[api.Proposal](ctx, c, map[string]string{"session": filter.Session, "checkpoint": filter.Checkpoint, "state": string(filter.State)}, "proposals")
}

// Proposal returns one.
func (c *Client) Proposal(ctx context.Context, id string) (*api.Proposal, error) {
	return get[api.Proposal](ctx, c, nil, "proposals", id)
}

// ProposedWrite returns what a proposal would send. It needs the right to write.
func (c *Client) ProposedWrite(ctx context.Context, id string) (*api.ProposedWrite, error) {
	return get[api.ProposedWrite](ctx, c, nil, "proposals", id, "write")
}

// Approve sends a proposal, unless that has been done.
func (c *Client) Approve(ctx context.Context, id string) (*api.Proposal, error) {
	return post[api.Proposal](ctx, c, nil, "proposals", id, "approve")
}

// Reject turns a proposal down.
func (c *Client) Reject(ctx context.Context, id string, reject api.ProposalReject) (*api.Proposal, error) {
	return post[api.Proposal](ctx, c, reject, "proposals", id, "reject")
}

// Promote sends a staged session's proposals in order, and then lets it write directly.
// After any error it can be called again.
func (c *Client) Promote(ctx context.Context, create api.PromotionCreate) (*api.Promotion, error) {
	return post[api.Promotion](ctx, c, create, "promotions")
}

// AbandonPromotion lets a session's siblings be promoted after its own promotion has stopped.
func (c *Client) AbandonPromotion(ctx context.Context, session string) error {
	return c.do(ctx, &request{method: http.MethodDelete, path: []string{"promotions", session}}, nil)
}

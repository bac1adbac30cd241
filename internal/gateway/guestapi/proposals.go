package guestapi

import "context"

func (c *call) listProposals() error {
	return c.walking(func(ctx context.Context) (any, error) {
		return c.gate.Execution.Proposals(ctx, c.req.URL.Query().Get("cursor"))
	})
}

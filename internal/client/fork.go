package client

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Fork captures a session and makes forks of it, which start before the capture is stored.
func (c *Client) Fork(ctx context.Context, session string, create api.ForkCreate) (*api.Forks, error) {
	return post[api.Forks](ctx, c, create, "sessions", session, "forks")
}

// WaitDurable returns a live fork once the store has its capture, or fails if it is lost. Any other session is returned at once.
func (c *Client) WaitDurable(ctx context.Context, id string) (*api.Session, error) {
	for {
		s, err := c.Sessions.Get(ctx, id)
		switch {
		case err != nil:
			return nil, err
		case s.Durability == api.DurabilityLost:
			return s, failure("session", s.Name, s.Error)
		case s.Durability != api.DurabilityPending:
			return s, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
	}
}

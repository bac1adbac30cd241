package client

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CreateToken makes a token. This is the only time that its secret is given.
func (c *Client) CreateToken(ctx context.Context, create api.TokenCreate) (*api.Token, error) {
	return post[api.Token](ctx, c, create, "tokens")
}

// Tokens lists the project's tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	return pages[api.Token](ctx, c, Filter{}.query(), 0, "tokens")
}

// FindTokens lists the project's tokens that match.
func (c *Client) FindTokens(ctx context.Context, filter Filter) ([]api.Token, error) {
	return pages[api.Token](ctx, c, filter.query(), filter.Limit, "tokens")
}

// RevokeToken ends a token at once.
func (c *Client) RevokeToken(ctx context.Context, ref string) error {
	return Collection[api.Token, api.TokenCreate, struct{}]{client: c, kind: "tokens"}.Delete(ctx, ref)
}

// Projects lists every project, for a caller who may see the whole cluster.
func (c *Client) Projects(ctx context.Context) ([]api.Project, error) {
	return list[api.Project](ctx, c, nil, "projects")
}

// Usage returns the project's quota, and how much of it is used.
func (c *Client) Usage(ctx context.Context) (*api.Project, error) {
	return get[api.Project](ctx, c, nil, "project")
}

// SetQuota changes the project's quota, or its default policy.
func (c *Client) SetQuota(ctx context.Context, update api.ProjectUpdate) (*api.Project, error) {
	return fetch[api.Project](ctx, c, &request{method: http.MethodPatch, path: []string{"project"}, body: update})
}

// SharedTemplates lists the templates that any project has shared.
func (c *Client) SharedTemplates(ctx context.Context) ([]api.Template, error) {
	return list[api.Template](ctx, c, map[string]string{"shared": "true"}, "templates")
}

// Drift says how far the world has moved on since a checkpoint.
func (c *Client) Drift(ctx context.Context, checkpoint string) (*api.Drift, error) {
	return get[api.Drift](ctx, c, nil, "checkpoints", checkpoint, "drift")
}

// FindRestore returns a rollback by its ID or its request ID.
func (c *Client) FindRestore(ctx context.Context, ref string) (*api.Restore, error) {
	return get[api.Restore](ctx, c, nil, "restores", ref)
}

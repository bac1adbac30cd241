package client

import (
	"context"
	"net/url"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CheckpointFilter narrows a list of checkpoints.
type CheckpointFilter = Filter

// FindCheckpoints is Checkpoints.Find.
func (c *Client) FindCheckpoints(ctx context.Context, filter CheckpointFilter) ([]api.Checkpoint, error) {
	return c.Checkpoints.Find(ctx, filter)
}

// Verify checks a checkpoint. Damage is a result, not an error.
func (c *Client) Verify(ctx context.Context, ref string, mode api.VerifyMode) (*api.Verification, error) {
	return get[api.Verification](ctx, c, url.Values{"mode": {string(mode)}}, "checkpoints", ref, "verification")
}

// Undelete takes a checkpoint out of the trash: by name, the latest of that name.
func (c *Client) Undelete(ctx context.Context, ref string) (*api.Checkpoint, error) {
	return post[api.Checkpoint](ctx, c, nil, "checkpoints", ref, "undelete")
}

// SessionStats says how much of its snapshot a running session has fetched.
func (c *Client) SessionStats(ctx context.Context, session string) (*api.SessionStats, error) {
	return get[api.SessionStats](ctx, c, nil, "sessions", session, "stats")
}

// SessionUsage samples what a session's guest uses, and returns the latest samples,
// oldest first. A session with no VM has none, and is not woken.
func (c *Client) SessionUsage(ctx context.Context, session string) ([]api.Usage, error) {
	return list[api.Usage](ctx, c, nil, "sessions", session, "usage")
}

// SessionEnv returns a session's own variables. It needs the right to write.
func (c *Client) SessionEnv(ctx context.Context, session string) (*api.SessionEnv, error) {
	return get[api.SessionEnv](ctx, c, nil, "sessions", session, "env")
}

// Restore rolls a session back to a checkpoint.
func (c *Client) Restore(ctx context.Context, session string, create api.RestoreCreate) (*api.Restore, error) {
	return post[api.Restore](ctx, c, create, "sessions", session, "restores")
}

// Waive lets a session write although it missed actions, and returns them.
func (c *Client) Waive(ctx context.Context, session string, create api.WaiverCreate) ([]api.Action, error) {
	page, err := post[api.Page[api.Action]](ctx, c, create, "sessions", session, "waivers")
	if err != nil {
		return nil, err
	}
	return append([]api.Action{}, page.Items...), nil
}

// Egress returns the gateway's verdicts on a session's requests.
func (c *Client) Egress(ctx context.Context, session string) ([]api.EgressEntry, error) {
	return list[api.EgressEntry](ctx, c, nil, "sessions", session, "egress")
}

// Actions lists the actions that match.
func (c *Client) Actions(ctx context.Context, filter api.ActionFilter) ([]api.Action, error) {
	filters := map[string]string{"session": filter.Session, "ledger": filter.Ledger, "state": string(filter.State)}
	if filter.Holding {
		filters["holding"] = "true"
	}
	return list[api.Action](ctx, c, filters, "actions")
}

// Action returns one action.
func (c *Client) Action(ctx context.Context, id string) (*api.Action, error) {
	return get[api.Action](ctx, c, nil, "actions", id)
}

// ActionContent returns an action's request and answer. It needs the right to write.
func (c *Client) ActionContent(ctx context.Context, id string) (*api.ActionContent, error) {
	return get[api.ActionContent](ctx, c, nil, "actions", id, "content")
}

// ResolveAction ends the doubt over an action.
func (c *Client) ResolveAction(ctx context.Context, id string, resolve api.ActionResolve) (*api.Action, error) {
	return post[api.Action](ctx, c, resolve, "actions", id, "resolve")
}

// ReleaseAction frees the declared key of a finished action.
func (c *Client) ReleaseAction(ctx context.Context, id string) (*api.Action, error) {
	return post[api.Action](ctx, c, nil, "actions", id, "release")
}

package client

import (
	"context"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// ConsoleLink returns a link that signs one browser in to the console, with the client's rights.
func (c *Client) ConsoleLink(ctx context.Context) (*api.ConsoleLink, error) {
	link, err := post[api.ConsoleLink](ctx, c, nil, "console-links")
	// hostd does not know the names of what stands in front of it.
	if err == nil && strings.HasPrefix(c.base, "https:") {
		link.URL = c.base + link.Path
	}
	return link, err
}

// Inbox returns one page of what waits for a person, oldest first.
func (c *Client) Inbox(ctx context.Context, cursor string) (*api.Page[api.InboxItem], error) {
	return get[api.Page[api.InboxItem]](ctx, c, nonEmpty(map[string]string{"cursor": cursor}), "inbox")
}

// Lineage returns the family of a session or a checkpoint. The other arguments may be empty.
func (c *Client) Lineage(ctx context.Context, ref string, filter api.LineageFilter, cursor string) (*api.Lineage, error) {
	query := map[string]string{"checkpoint": filter.Checkpoint, "sessions": filter.Sessions, "checkpoints": filter.Checkpoints, "cursor": cursor}
	return get[api.Lineage](ctx, c, nonEmpty(query), "lineages", ref)
}

// NotUndone returns what a rollback to a checkpoint would not undo.
func (c *Client) NotUndone(ctx context.Context, checkpoint string) (*api.NotUndone, error) {
	return get[api.NotUndone](ctx, c, nil, "checkpoints", checkpoint, "actions")
}

// Pools lists the project's pools.
func (c *Client) Pools(ctx context.Context) ([]api.Pool, error) {
	return list[api.Pool](ctx, c, nil, "pools")
}

// Storage describes etcd and the store. It needs the right to read every project.
func (c *Client) Storage(ctx context.Context) (*api.Storage, error) {
	return get[api.Storage](ctx, c, nil, "storage")
}

// LatestEvents returns one page of the project's log, or of the cluster's, newest first.
func (c *Client) LatestEvents(ctx context.Context, cluster bool, cursor string) (*api.Page[api.Event], error) {
	query := nonEmpty(map[string]string{"cluster": strconv.FormatBool(cluster), "cursor": cursor})
	return get[api.Page[api.Event]](ctx, c, query, "events", "latest")
}

// ProposalPage returns one page of a session's proposals, in its order.
func (c *Client) ProposalPage(ctx context.Context, session, cursor string) (*api.Page[api.Proposal], error) {
	return get[api.Page[api.Proposal]](ctx, c, nonEmpty(map[string]string{"session": session, "cursor": cursor}), "proposals")
}

// Page is Find for one page, which has at most filter.Limit objects.
func (k Collection[T, C, U]) Page(ctx context.Context, filter Filter, cursor string) (*api.Page[T], error) {
	query := filter.query()
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	return get[api.Page[T]](ctx, k.client, query, k.kind)
}

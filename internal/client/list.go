package client

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxPage is the largest limit that hostd takes.
const maxPage = 200

// Filter narrows a list to the objects that have all that it gives. A kind of
// object ignores the fields that are not for it.
type Filter struct {
	Labels map[string]string
	// Since and Until select what was created at or after one, and before the other.
	Since, Until time.Time
	NewestFirst  bool
	// Limit is the most objects to return, or 0 for all.
	Limit int

	// State is for sessions and templates.
	State string
	// Template and Lineage are for sessions and checkpoints. Lineage is a session
	// or a checkpoint, which stands for its family, or a family's ID.
	Template, Lineage string
	// Session selects the checkpoints that were captured from one session.
	Session string
	// Deleted lists the checkpoints in the trash instead.
	Deleted bool
	// Automatic lists the recovery points instead.
	Automatic bool
}

func (f Filter) query() url.Values {
	query := nonEmpty(map[string]string{"state": f.State, "template": f.Template, "lineage": f.Lineage, "session": f.Session})
	query.Set("skip_unreadable", "true") // pages sees to them
	for key, value := range api.Sorted(f.Labels) {
		query.Add("label", key+"="+value)
	}
	for name, at := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	for name, set := range map[string]bool{"newest_first": f.NewestFirst, "deleted": f.Deleted, "automatic": f.Automatic} {
		if set {
			query.Set(name, "true")
		}
	}
	if f.Limit != 0 {
		query.Set("limit", strconv.Itoa(min(f.Limit, maxPage)))
	}
	return query
}

// Find returns the project's objects that match.
func (k Collection[T, C, U]) Find(ctx context.Context, filter Filter) ([]T, error) {
	return pages[T](ctx, k.client, filter.query(), filter.Limit, k.kind)
}

func nonEmpty(filters map[string]string) url.Values {
	query := url.Values{}
	for name, value := range filters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// list follows every page, leaving out empty filters.
func list[T any](ctx context.Context, c *Client, filters map[string]string, path ...string) ([]T, error) {
	return pages[T](ctx, c, nonEmpty(filters), 0, path...)
}

// pages returns up to limit items, or all if that is 0. Its result is never nil
// on success, so it encodes as a JSON array.
func pages[T any](ctx context.Context, c *Client, query url.Values, limit int, path ...string) ([]T, error) {
	items, unreadable := []T{}, map[string]api.Unreadable{}
	for {
		page, err := get[api.Page[T]](ctx, c, query, path...)
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		for _, u := range page.Unreadable {
			unreadable[u.ID] = u
		}
		if limit > 0 && len(items) >= limit {
			return items[:limit], c.passOver(unreadable)
		}
		if page.NextCursor == "" {
			return items, c.passOver(unreadable)
		}
		query.Set("cursor", page.NextCursor)
	}
}

func (c *Client) passOver(unreadable map[string]api.Unreadable) (failures error) {
	for _, u := range api.Sorted(unreadable) {
		if c.OnUnreadable != nil {
			c.OnUnreadable(u)
		} else {
			failures = errors.Join(failures, api.Errorf(api.CodeDamaged, "the list may lack %s %s: %s", u.Kind, u.ID, u.Cause))
		}
	}
	return failures
}

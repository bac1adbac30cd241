package server

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	inboxPage = 20
	// inboxEffort is the most leads that are followed to fill a page.
	inboxEffort = 200
)

func (s *server) inboxRoutes() {
	route(s, "GET /v1/inbox", access.Read, "list-the-inbox", "List the doubts, holds and proposals that wait for a person, oldest first", s.inbox)
}

func (s *server) inbox(ctx context.Context, who caller, in *Paged) (api.Page[api.InboxItem], error) {
	page := api.Page[api.InboxItem]{Items: []api.InboxItem{}}
	leads, err := s.Ledger.Leads(ctx, who.Project, in.Cursor, inboxEffort+1)
	if err != nil {
		return page, err
	}
	for i, lead := range leads {
		if len(page.Items) >= inboxPage || i == inboxEffort {
			page.NextCursor = leads[i-1].Cursor
			break
		}
		items, err := s.follow(ctx, who.Project, lead)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, items...)
	}
	slices.SortStableFunc(page.Items, func(a, b api.InboxItem) int { return a.Since.Compare(b.Since) })
	return page, nil
}

// follow returns what still waits where a lead points.
func (s *server) follow(ctx context.Context, project string, lead ledger.Lead) (items []api.InboxItem, _ error) {
	item, err := s.Ledger.Follow(ctx, project, lead)
	if isUnreadable(ctx, err) {
		item, err = lead.Unreadable(err), nil
	}
	if err != nil || item == nil {
		return nil, err
	}
	if item.SessionID == "" {
		return append(items, *item), nil
	}
	session, err := s.Catalog.Sessions.Get(ctx, project, item.SessionID)
	switch {
	case api.HasCode(err, api.CodeNotFound), api.HasCode(err, api.CodeDamaged):
		// A doubt outlives its session, and must still be settled.
		if item.Doubt != nil {
			items = append(items, *item)
		}
		return items, nil
	case err != nil:
		return nil, err
	}
	item.SessionName, item.Staged = session.Name, session.Staged()
	if !lead.Held {
		return append(items, *item), nil
	}
	err = s.Gateway.AddHolds(ctx, session)
	if isUnreadable(ctx, err) {
		item.HoldError = err.Error()
		return append(items, *item), nil
	}
	for _, hold := range session.Holds {
		item.Since, item.Hold = hold.Since, &hold
		items = append(items, *item)
	}
	return items, err
}

// isUnreadable is true of a failure that lies with what was read, so that the rest of a page can still be shown.
func isUnreadable(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !api.HasCode(err, api.CodeUnavailable)
}

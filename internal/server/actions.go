package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// ActionRef names an action.
type ActionRef struct {
	ID string `path:"id"`
}

func (s *server) actionRoutes() {
	s.inboxRoutes()
	s.lineageRoutes()
	type listRequest struct {
		Paged
		api.ActionFilter
	}
	route(s, "GET /v1/actions", access.Read, "list-every-action", "List every action", func(ctx context.Context, who caller, in *listRequest) (api.Page[api.Action], error) {
		filter, err := s.actionFilter(ctx, who.Project, in.ActionFilter)
		if err != nil {
			return api.Page[api.Action]{}, err
		}
		if in.Holding {
			return s.Gateway.Holders(ctx, filter.MarksOf, in.Cursor)
		}
		return s.Ledger.List(ctx, who.Project, filter, in.Cursor)
	})
	route(s, "GET /v1/actions/{id}", access.Read, "get-an-action", "Get an action", func(ctx context.Context, who caller, in *ActionRef) (api.Action, error) {
		return s.Ledger.Get(ctx, who.Project, in.ID)
	})
	// A body can hold whatever is in a guest, which a reader may not see, and a
	// single-session token must not see a sibling's.
	route(s, "GET /v1/actions/{id}/content", access.Write, "get-an-actions-request-and-answer", "Get an action's request and answer", func(ctx context.Context, who caller, in *ActionRef) (api.ActionContent, error) {
		return s.Ledger.Content(ctx, who.Project, in.ID)
	})

	type resolveRequest struct {
		ActionRef
		Body api.ActionResolve
	}
	route(s, "POST /v1/actions/{id}/resolve", access.Write, "resolve-a-doubt", "Resolve a doubt", func(ctx context.Context, who caller, in *resolveRequest) (api.Action, error) {
		if err := in.Body.Validate(); err != nil {
			return api.Action{}, err
		}
		return s.Ledger.Resolve(ctx, who.Project, in.ID, who.Name, in.Body)
	})
	route(s, "POST /v1/actions/{id}/release", access.Write, "release-a-declared-key", "Release a declared key", func(ctx context.Context, who caller, in *ActionRef) (api.Action, error) {
		return s.Ledger.Release(ctx, who.Project, in.ID, who.Name)
	})
	route(s, "POST /v1/sessions/{ref}/waivers", access.Write, "waive-missed-actions", "Waive missed actions", func(ctx context.Context, who caller, in *refWithBody[api.WaiverCreate]) (api.Page[api.Action], error) {
		if err := in.Body.Validate(); err != nil {
			return api.Page[api.Action]{}, err
		}
		return whole(s.Sessions.Waive(ctx, who.Project, in.Ref, who.Name, in.Body))
	})
}

// actionFilter turns the names in a filter into IDs.
func (s *server) actionFilter(ctx context.Context, project string, given api.ActionFilter) (ledger.Filter, error) {
	filter := ledger.Filter{State: given.State, LedgerID: given.Ledger}
	var v api.Validator
	api.OneOf(&v, "state", given.State, api.ActionSending, api.ActionDone, api.ActionVoid, api.ActionInDoubt)
	if given.Holding && (given.Session == "" || given.Ledger != "" || given.State != "") {
		v.Addf("holding", "goes with session, and no other filter")
	}
	if given.Session != "" {
		session, err := s.Catalog.Sessions.Get(ctx, project, given.Session)
		if err != nil {
			return filter, err
		}
		filter.FamilyID, filter.MarksOf = session.FamilyID, session
	}
	// An ID is taken as it is, since a deleted ledger's actions remain.
	if given.Ledger != "" && !api.IsID(given.Ledger) {
		found, err := s.Catalog.FindLedger(ctx, project, given.Ledger)
		if err != nil {
			return filter, err
		}
		filter.LedgerID = found.ID
	}
	return filter, v.Err()
}

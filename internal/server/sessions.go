package server

import (
	"cmp"
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// sessionCreation makes something in, or of, one session.
type sessionCreation[B any] struct {
	Object
	Idempotent
	Body B
}

func (s *server) sessionRoutes() {
	sessions := newCollection(s, "/v1/sessions", "session", s.Catalog.Sessions, (*catalog.Session).View)
	sessions.complete = s.Gateway.AddHolds
	sessions.removeLeftovers = s.Sessions.ForgetDamaged
	creates(sessions, s.Sessions.Create)
	sessions.getOrWait(access.ReadSession, s.Catalog.Sessions.Get, func(s *catalog.Session) bool { return !s.State.Passing() })
	updates(sessions, s.Sessions.Update)
	sessions.removeOrPurge(s.Sessions.Delete)

	type sessionList struct {
		Listing
		Descent
		State string `query:"state" enum:"starting,running,suspending,suspended,idle,expired,crashed" doc:"Only those in this state"`
	}
	lists(sessions, access.Read, func(ctx context.Context, in *sessionList, q *catalog.Query) error {
		q.State = in.State
		return in.narrow(ctx, s.Catalog, q)
	})

	route(s, "GET /v1/sessions/{ref}/stats", access.ReadSession, "get-a-sessions-statistics", "Get a session's statistics", func(ctx context.Context, who caller, in *Object) (api.SessionStats, error) {
		return s.Sessions.Stats(ctx, who.Project, in.Ref)
	})
	route(s, "GET /v1/sessions/{ref}/usage", access.ReadSession, "get-a-sessions-usage", "Get what a session's guest uses", func(ctx context.Context, who caller, in *Object) (api.Page[api.Usage], error) {
		return whole(s.Sessions.Usage(ctx, who.Project, in.Ref))
	})
	route(s, "GET /v1/sessions/{ref}/env", access.Write, "get-a-sessions-environment", "Get a session's environment", func(ctx context.Context, who caller, in *Object) (api.SessionEnv, error) {
		return s.Sessions.Env(ctx, who.Project, in.Ref)
	})
	routeWithStatus(s, "POST /v1/sessions/{ref}/restores", access.Write, "roll-a-session-back", "Roll a session back", http.StatusCreated,
		func(ctx context.Context, who caller, in *sessionCreation[api.RestoreCreate]) (api.Restore, error) {
			if err := in.Body.Validate(); err != nil {
				return api.Restore{}, err
			}
			in.Body.RequestID = cmp.Or(in.Body.RequestID, in.Key)
			return s.Sessions.Rollback(ctx, who.Project, in.Ref, who.Name, in.Body)
		})

	routeWithStatus(s, "POST /v1/sessions/{ref}/forks", access.Write, "fork-a-session", "Fork a session as it runs", http.StatusCreated,
		func(ctx context.Context, who caller, in *sessionCreation[api.ForkCreate]) (api.Forks, error) {
			request, err := (&creation[api.ForkCreate]{in.Idempotent, in.Body}).request(s, "/v1/sessions/"+in.Ref+"/forks")
			if err != nil {
				return api.Forks{}, err
			}
			return s.Sessions.Fork(ctx, who.Project, in.Ref, in.Body, request)
		})

	route(s, "GET /v1/restores/{ref}", access.Read, "get-a-rollback-by-its-id-or-request-id", "Get a rollback by its ID or request ID", func(ctx context.Context, who caller, in *Object) (api.Restore, error) {
		restore, err := s.Sessions.FindRollback(ctx, who.Project, in.Ref)
		if !api.HasCode(err, api.CodeNotFound) || !api.IsIDPrefix(in.Ref) {
			return restore, err
		}
		id, err := s.Catalog.CompleteValueID(ctx, "restore", "restores/"+who.Project+"/", in.Ref)
		if err != nil {
			return restore, err
		}
		return s.Sessions.FindRollback(ctx, who.Project, id)
	})

	type egressList struct {
		Object
		Paged
	}
	route(s, "GET /v1/sessions/{ref}/egress", access.ReadSession, "list-a-sessions-outside-requests", "List a session's outside requests", func(ctx context.Context, who caller, in *egressList) (api.Page[api.EgressEntry], error) {
		session, err := s.Catalog.Sessions.Get(ctx, who.Project, in.Ref)
		if err != nil {
			return api.Page[api.EgressEntry]{}, err
		}
		return s.Sessions.EgressLog(ctx, session.ID, in.Cursor)
	})
}

// whole is a list that fits one page.
func whole[T any](items []T, err error) (api.Page[T], error) {
	return api.Page[T]{Items: append([]T{}, items...)}, err
}

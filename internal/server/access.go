package server

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func (s *server) accessRoutes() {
	s.consoleRoutes()
	tokens := newCollection(s, "/v1/tokens", "token", s.Catalog.Tokens, (*catalog.Token).View)
	tokens.list(access.Admin)
	// The guard asks more of a caller for any token but a single-session one.
	routeWithStatus(s, "POST /v1/tokens", access.Write, "create-a-token", "Create a token", http.StatusCreated,
		func(ctx context.Context, who caller, in *creation[api.TokenCreate]) (api.Token, error) {
			request, err := in.request(s, "/v1/tokens")
			if err != nil {
				return api.Token{}, err
			}
			return s.guard.CreateToken(ctx, who, in.Body, request)
		})
	route(s, "DELETE /v1/tokens/{ref}", access.Write, "revoke-a-token", "Revoke a token", func(ctx context.Context, who caller, in *Object) (none, error) {
		err := s.guard.RevokeToken(ctx, who, in.Ref)
		// A damaged token lets no one in, so whoever may write may clear it away.
		return none{}, tokens.removeIfDamaged(ctx, who.Project, in.Ref, true, err)
	})

	route(s, "GET /v1/projects", access.ReadCluster, "list-every-project", "List every project", func(ctx context.Context, _ caller, _ *struct{}) (api.Page[api.Project], error) {
		projects, err := s.Catalog.Projects(ctx)
		for i, project := range projects {
			projects[i] = s.Catalog.WithStorage(ctx, project)
		}
		return whole(projects, err)
	})
	route(s, "GET /v1/project", access.Read, "get-the-project", "Get the project", func(ctx context.Context, who caller, _ *struct{}) (api.Project, error) {
		project, err := s.Catalog.Project(ctx, who.Project)
		return s.Catalog.WithStorage(ctx, project), err
	})
	route(s, "GET /v1/caller", access.AnyToken, "describe-the-caller", "Say what the token allows", func(_ context.Context, who caller, _ *struct{}) (api.Caller, error) {
		return who.View(), nil
	})
	type quotaRequest struct{ Body api.ProjectUpdate }
	route(s, "PATCH /v1/project", access.AdminCluster, "set-the-projects-quotas", "Set the project's quotas and default policy", func(ctx context.Context, who caller, in *quotaRequest) (api.Project, error) {
		if err := in.Body.Validate(); err != nil {
			return api.Project{}, err
		}
		project, err := s.Catalog.UpdateProject(ctx, who.Project, in.Body)
		return s.Catalog.WithStorage(ctx, project), err
	})
}

package server

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (s *server) execRoutes() {
	routeWithStatus(s, "POST /v1/execs", access.Write, "record-an-exec", "Record an exec", http.StatusCreated, func(ctx context.Context, who caller, in *creation[api.ExecCreate]) (api.Exec, error) {
		if err := in.Body.Validate(); err != nil {
			return api.Exec{}, err
		}
		return s.Catalog.CreateExec(ctx, s.Key, who.Project, in.Body)
	})
	route(s, "GET /v1/execs/{ref}", access.Read, "get-an-exec", "Get an exec", func(ctx context.Context, who caller, in *Object) (api.Exec, error) {
		return s.Catalog.Exec(ctx, who.Project, in.Ref)
	})
	// A read-only token must not see into a guest.
	route(s, "GET /v1/execs/{ref}/detail", access.Write, "get-an-execs-inputs-and-output", "Get an exec's inputs and output", func(ctx context.Context, who caller, in *Object) (api.ExecDetail, error) {
		return s.Catalog.ExecDetail(ctx, s.Key, who.Project, in.Ref)
	})
	route(s, "PATCH /v1/execs/{ref}", access.Write, "update-an-exec", "Update an exec", func(ctx context.Context, who caller, in *refWithBody[api.ExecUpdate]) (api.Exec, error) {
		if err := in.Body.Validate(); err != nil {
			return api.Exec{}, err
		}
		return s.Catalog.UpdateExec(ctx, who.Project, in.Ref, in.Body)
	})
	route(s, "DELETE /v1/execs/{ref}", access.Write, "delete-an-exec", "Delete an exec", func(ctx context.Context, who caller, in *Object) (none, error) {
		return none{}, s.Catalog.DeleteExec(ctx, who.Project, in.Ref)
	})
}

package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func (s *server) templateRoutes() {
	templates := newCollection(s, "/v1/templates", "template", s.Catalog.Templates, (*catalog.Template).View)
	creates(templates, s.Builder.Create)
	templates.getOrWait(access.Read, s.Catalog.FindTemplate, func(t *catalog.Template) bool { return t.State != api.TemplateBuilding })
	updates(templates, s.Builder.Update)
	templates.remove(s.Builder.Delete)

	type listRequest struct {
		Paged
		Shared bool `query:"shared" doc:"List every project's shared templates instead"`
	}
	route(s, "GET /v1/templates", access.Read, "list-every-template", "List every template", func(ctx context.Context, who caller, in *listRequest) (api.Page[api.Template], error) {
		if !in.Shared {
			return templates.page(ctx, who.Project, in.Cursor, func(t *catalog.Template) bool { return t.DeletedAt.IsZero() })
		}
		// A cursor would name a template that may not be shared, so this is one page.
		var shared []api.Template
		for t, err := range s.Catalog.Templates.All(ctx, "") {
			if err != nil {
				return api.Page[api.Template]{}, err
			}
			if t.Shared && t.DeletedAt.IsZero() {
				shared = append(shared, t.View())
			}
		}
		return whole(shared, nil)
	})
}

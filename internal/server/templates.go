package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func (s *server) templateRoutes() {
	templates := newCollection(s, "/v1/templates", "template", s.Catalog.Templates, (*catalog.Template).View)
	countWaiting(&templates)
	creates(templates, s.Builder.Create)
	templates.getOrWait(access.Read, s.Catalog.FindTemplate, func(t *catalog.Template) bool { return t.State != api.TemplateBuilding })
	updates(templates, completing(templates, s.Builder.Update))
	templates.remove(s.Builder.Delete)

	type templateList struct {
		Listing
		State  string `query:"state" enum:"building,ready" doc:"Only those in this state"`
		Shared bool   `query:"shared" doc:"List every project's shared templates instead, in one page"`
	}
	lists(templates, access.Read, func(_ context.Context, in *templateList, q *catalog.Query) error {
		q.State = in.State
		if in.Shared {
			q.Project, q.Shared = "", true
		}
		return nil
	})
}

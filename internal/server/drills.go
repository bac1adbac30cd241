package server

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func (s *server) drillRoutes() {
	drills := newCollection(s, "/v1/drills", "drill", s.Catalog.Drills, (*catalog.Drill).View)
	creates(drills, s.Drills.Create)
	drills.list(access.Read)
	drills.getOrWait(access.Read, s.Catalog.Drills.Get, func(d *catalog.Drill) bool { return d.State != api.DrillRunning })
	drills.remove(s.Drills.Delete)
}

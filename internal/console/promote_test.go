package console_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestGivingUpIsOfferedOnlyWhileAPromotionHasBegun(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.Allow(api.EgressRule{Host: "example.com"})
	s, g := newSite(t, w.Cluster, w.Project), w.NewStaged()
	post(g, "order-a")
	for _, step := range []struct {
		event   string
		offered bool
	}{{"session.updated", false}, {"promotion.started", true}, {"promotion.abandoned", false}} {
		must(w.Catalog.Txn(t.Context(), nil, catalog.Event{Type: step.event, Project: w.Project, ObjectID: g.Session.ID}.Op(t.Context())))
		if page := s.get("sessions/" + g.Session.ID + "/promote"); strings.Contains(page, "Give up") != step.offered {
			t.Errorf("after %s, the page is:\n%s", step.event, page)
		}
	}
}

package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestGivingUpIsOfferedOnlyWhileAPromotionHasBegun(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.Allow(api.EgressRule{Host: "example.com"})
	s, g := newSite(t, w.Cluster, w.Project), w.NewStaged()
	post(g, "order-a")
	expect := func(when string, offered bool) {
		t.Helper()
		if page := s.get("sessions/" + g.Session.ID + "/promote"); strings.Contains(page, "Give up") != offered {
			t.Errorf("%s, the page is:\n%s", when, page)
		}
	}
	expect("at first", false)
	w.Upstream.Handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	if _, err := g.Promote(w.Host); err == nil {
		t.Fatal("the promotion did not stop")
	}
	expect("once it has stopped", true)
	gatewaytest.Check(s.ledger.AbandonPromotion(t.Context(), g.Session))
	expect("once it is abandoned", false)
}

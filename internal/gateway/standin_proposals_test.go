package gateway_test

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

func TestADrillsProposalsReachItsStandInOrNothing(t *testing.T) {
	each(t, map[string]func(world){
		"by approval": func(w world) {
			w.Allow(approving("1ms"))
			effects := w.drill(gate.Peer{})
			g := w.NewSession()
			w.expect(post(g, order), awaiting)
			// A host with no stand-in is also what is left when a drill dies.
			other := w.StartHost(api.NewID("hst"))
			w.stops("egress_denied")(other.Gateway.Approve(w.t.Context(), w.Project, g.Proposals()[0].ID, ""))
			w.equal("effects before it is approved here", effects.Load(), int64(0))
			must(w.approve(g.Proposals()[0]))
			w.equal("effects", effects.Load(), int64(1))
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		},
		"by promotion": func(w world) {
			effects := w.drill(gate.Peer{})
			g := w.stage(w.NewStaged(), "first", "second")
			w.stops("egress_denied")(g.Promote(w.StartHost(api.NewID("hst"))))
			w.equal("effects before it is promoted here", effects.Load(), int64(0))
			must(g.Promote(w.Host))
			w.equal("effects", effects.Load(), int64(2))
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		},
		"even if its session has a real policy": func(w world) {
			g, drillID := w.stage(w.NewStaged(), "first"), api.NewID("drl")
			must(w.Catalog.Sessions.Update(w.t.Context(), w.Project, g.Session.ID, func(s *catalog.Session) error {
				s.Labels = map[string]string{api.LabelDrill: drillID}
				return nil
			}))
			w.stops(drillID)(w.approve(g.Proposals()[0]))
			w.stops(drillID)(g.Promote(w.Host))
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		},
	})
}

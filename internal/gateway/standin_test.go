package gateway_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

func TestUnderADrillsPolicyNothingIsDialledForAWrite(t *testing.T) {
	expect := func(mode string, present bool, want string) func(world) {
		return func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: mode})
			remove := w.startDrill()
			defer remove()
			if !present {
				remove()
			}
			if got := post(w.NewSession(), order); got.String() != want || len(w.Upstream.Dialed()) > 0 {
				w.t.Errorf("a write over TLS got %s, want %s; dialled: %v", got, want, w.Upstream.Dialed())
			}
		}
	}
	each(t, map[string]func(world){
		"recorded":             expect(api.ModeLedger, true, "201"),
		"unrecorded":           expect(api.ModeUnrecorded, true, "201"),
		"tunnelled":            expect(api.ModeTunnel, true, "reset"),
		"the stand-in is gone": expect(api.ModeLedger, false, denied),
	})
}

func TestUnderADrillALargeWriteGoesToTheStandIn(t *testing.T) {
	cases := map[string]func(world){}
	for _, mode := range []string{api.ModeLedger, api.ModeUnrecorded} {
		cases[mode] = func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: mode})
			defer w.startDrill()()
			w.equal("the answer", w.uploadLarge(w.NewSession()).String(), "201")
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
			w.awaitSpooled(0)
		}
	}
	each(t, cases)
}

// startDrill gives the world's policy a stand-in that answers 201.
func (w world) startDrill() (remove func()) {
	must(w.Catalog.Policies.Update(w.t.Context(), w.Project, w.PolicyID, func(p *catalog.Policy) error {
		p.ForDrill = true
		return nil
	}))
	return w.Host.Gateway.SetStandIn(w.PolicyID, func(context.Context, gateway.StandInRequest) (func() *api.Response, func()) {
		return func() *api.Response { return &api.Response{Status: http.StatusCreated} }, func() {}
	})
}

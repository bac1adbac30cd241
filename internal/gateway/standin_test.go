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
	standIn := func(context.Context, gateway.StandInRequest) (func() *api.Response, func()) {
		return func() *api.Response { return &api.Response{Status: http.StatusCreated} }, func() {}
	}
	expect := func(mode string, present bool, want string) func(world) {
		return func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: mode})
			must(w.Catalog.Policies.Update(w.t.Context(), w.Project, w.PolicyID, func(p *catalog.Policy) error {
				p.ForDrill = true
				return nil
			}))
			if present {
				defer w.Host.Gateway.SetStandIn(w.PolicyID, standIn)()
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

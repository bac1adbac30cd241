package terraform

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAPromotionIsNotDrift(t *testing.T) {
	h := shared(t)
	var reached atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	t.Cleanup(service.Close)
	with := func(writes string) string {
		return config(h, `
resource "cairn_policy" "p" {
  rule {
    name          = "pay"
    host          = "pay.test"
    connect_to    = %q
    approval_wait = "1m"
    route {
      path     = "/"
      treat_as = "approve"
      provisional {
        status = 201
        body   = "made"
      }
    }
  }
}
resource "cairn_session" "s" {
  name        = "staged"
  template_id = %q
  policy_id   = cairn_policy.p.id
  writes      = %q
  on_destroy  = "purge"
}
data "cairn_proposals" "all" {
  session_id = cairn_session.s.id
}`, service.Listener.Addr(), small(t, h).ID, writes)
	}
	accept(t,
		resource.TestStep{Config: with("staged")},
		resource.TestStep{
			PreConfig: func() {
				h.Sh(t, session(t, h, "staged"), "wget -qO- --post-data x http://pay.test/ | grep made")
				testhost.Must(h.Client.Promote(t.Context(), api.PromotionCreate{SessionID: "staged"}))(t)
			},
			Config: with("staged"), ConfigPlanChecks: plans(actions{"cairn_session.s": noop}),
			Check: all(attr("data.cairn_proposals.all", "proposals.0.state", "sent"), holds("the writes", 1, reached.Load)),
		},
		resource.TestStep{Config: with("direct"), Check: attr("cairn_session.s", "writes", "direct")},
	)
}

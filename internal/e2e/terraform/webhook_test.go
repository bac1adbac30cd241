package terraform

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestWebhookDeliversChangesInPlaceAndImports(t *testing.T) {
	h := shared(t)
	const address = "cairn_webhook.w"
	var reached atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	t.Cleanup(receiver.Close)
	secret := testhost.Must(h.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"}))(t).ID
	webhook := func(events string) string {
		return config(h, `
resource "cairn_webhook" "w" {
  name      = "alerts"
  url       = %q
  secret_id = %q
  %s
}`, receiver.URL, secret, events)
	}
	stored := func() string {
		return strings.Join(testhost.Must(h.Client.Webhooks.Get(t.Context(), "alerts"))(t).Events, ",")
	}
	accept(t,
		resource.TestStep{Config: webhook(`events = ["session.exploded"]`), ExpectError: says("is not a type of event")},
		resource.TestStep{Config: webhook(`events = ["webhook.*", "action.in_doubt"]`), Check: holds("its events", "webhook.*,action.in_doubt", stored)},
		imports(address, "alerts"),
		resource.TestStep{
			PreConfig: func() { testhost.Eventually(t, "an event arrives", reached.Load) },
			Config:    webhook(""), ConfigPlanChecks: plans(actions{address: update}), Check: holds("its events", "", stored),
		},
	)
}

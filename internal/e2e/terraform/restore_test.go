package terraform

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestRestoreRollsBackOnceForEachRequestID(t *testing.T) {
	h := shared(t)
	const address = "cairn_restore.r"
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(shop.Close)
	policy := h.Policy(t, map[string]api.EgressRule{"shop": {Host: "shop.test", ConnectTo: shop.Listener.Addr().String()}})
	s := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID, PolicyID: policy})
	write := func(note string) func() { return func() { h.Sh(t, s, "echo "+note+" > /dev/shm/note") } }
	reads := func(note string) resource.TestCheckFunc {
		return holds("the note", note, func() string { return h.Sh(t, s, "cat /dev/shm/note") })
	}
	write("first")()
	first := h.Checkpoint(t, s)
	write("second")()
	second := h.Checkpoint(t, s)
	h.Sh(t, s, "wget -qO- --post-data=x http://shop.test/orders")

	with := func(request string, c *api.Checkpoint) string {
		return config(h, `
resource "cairn_restore" "r" {
  request_id    = %q
  session_id    = %q
  checkpoint_id = %q
}
data "cairn_checkpoint" "c" { id = %[3]q }
data "cairn_actions" "done" {
  session_id = %[2]q
  state      = "done"
}`, request, s.ID, c.ID)
	}
	var safety string
	accept(t,
		resource.TestStep{Config: with("incident 1/a", first), Check: all(
			reads("first"), remember(address, "safety_checkpoint_id", &safety),
			attr(address, "actions_not_undone_count", "1"), attr(address, "actions_not_undone.0.path", "/orders"),
			attr("data.cairn_checkpoint.c", "actions_since", "1"), resource.TestCheckResourceAttrSet("data.cairn_checkpoint.c", "source_changed_bytes"),
			attr("data.cairn_actions.done", "actions.0.status", "200"),
		)},
		imports(address, "incident 1/a"),
		// As if the state had been lost.
		resource.TestStep{
			PreConfig: write("later"), Taint: []string{address}, Config: with("incident 1/a", first), ConfigPlanChecks: plans(actions{address: replace}),
			Check: all(reads("later"), resource.TestCheckResourceAttrPtr(address, "safety_checkpoint_id", &safety)),
		},
		resource.TestStep{Config: with("incident 1/a", second), ConfigPlanChecks: plans(actions{address: update}), Check: reads("later")},
		resource.TestStep{Config: with("incident 2", second), ConfigPlanChecks: plans(actions{address: replace}), Check: reads("second")},
		resource.TestStep{PreConfig: func() { must(t, h.Client.Sessions.Purge(t.Context(), s.ID)) }, Config: config(h, `
resource "cairn_restore" "r" {
  request_id    = "incident 2"
  session_id    = %q
  checkpoint_id = %q
}`, s.ID, second.ID), PlanOnly: true},
	)
}

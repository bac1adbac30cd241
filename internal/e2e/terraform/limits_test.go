package terraform

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func awaitState(t *testing.T, h *testhost.Host, ref string, state api.SessionState) (s *api.Session) {
	t.Helper()
	testhost.Eventually(t, fmt.Sprintf("%s is %s", ref, state), func() bool {
		s = session(t, h, ref)
		return s.State == state
	})
	return s
}

func TestAnIdleSessionIsNotDriftAndAReadOnlyPlanWakesNothing(t *testing.T) {
	h := shared(t)
	reader := testhost.Must(h.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleReadOnly}))(t).Secret
	with := func(token, idle, more string) string {
		return fmt.Sprintf(`
provider "cairn" {
  endpoint = %q
  token    = %q
}
resource "cairn_session" "s" {
  name         = "dozing"
  template_id  = %q
  idle_timeout = %q
  on_destroy   = "purge"
  labels       = { test = "dozing" }
}
resource "cairn_exec" "e" {
  session_id     = cairn_session.s.id
  command        = ["sh", "-c", "echo $WORD"]
  env            = { WORD = "private" }
  triggers       = { n = 1 }
  capture_output = true
}
resource "cairn_checkpoint" "c" {
  session_id = cairn_exec.e.session_id
  labels     = { test = "dozing" }
}
%s`, h.Endpoint, token, small(t, h).ID, idle, more)
	}
	const lookups = `
data "cairn_template" "x" { id = cairn_session.s.template_id }
data "cairn_session" "x" { name = "dozing" }
data "cairn_sessions" "x" { labels = { test = "dozing" } }
data "cairn_checkpoint" "x" { id = cairn_checkpoint.c.id }
data "cairn_checkpoints" "x" { labels = { test = "dozing" } }
data "cairn_checkpoints" "none" {
  session_id = cairn_session.s.id
  labels     = { test = "other" }
}
data "cairn_actions" "x" { session_id = cairn_session.s.id }
data "cairn_hosts" "x" {}`
	var idle *api.Session
	var exec string
	undisturbed := holds("whether it slept on", true, func() bool {
		now := session(t, h, "dozing")
		return now.State == api.SessionIdle && now.Epoch == idle.Epoch
	})
	detailIsRefused := func() bool {
		_, err := testhost.Must(client.New(client.Config{Endpoint: h.Endpoint, Token: reader}))(t).ExecDetail(t.Context(), exec)
		return api.HasCode(err, api.CodeForbidden)
	}
	accept(t,
		resource.TestStep{Config: with("", "1s", ""), Check: remember("cairn_exec.e", "id", &exec)},
		resource.TestStep{
			PreConfig:        func() { idle = awaitState(t, h, "dozing", api.SessionIdle) },
			Config:           with(reader, "1000ms", lookups),
			ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectEmptyPlan()}},
			Check: all(undisturbed, holds("whether a reader is refused the output", true, detailIsRefused),
				attr("data.cairn_template.x", "name", "small"), attr("data.cairn_template.x", "shared", "false"),
				attr("data.cairn_session.x", "state", "idle"),
				attr("data.cairn_sessions.x", "sessions.#", "1"), attr("data.cairn_sessions.x", "sessions.0.name", "dozing"),
				attr("data.cairn_checkpoint.x", "integrity", "ok"), attr("data.cairn_checkpoint.x", "actions_since", "0"),
				attr("data.cairn_checkpoints.x", "checkpoints.#", "1"), attr("data.cairn_checkpoints.x", "checkpoints.0.integrity", "ok"),
				attr("data.cairn_checkpoints.none", "checkpoints.#", "0"), attr("data.cairn_actions.x", "actions.#", "0"),
				attr("data.cairn_hosts.x", "hosts.0.vmm", testhost.VMM()),
			),
		},
		resource.TestStep{
			Config: with("", "1h", ""), ConfigPlanChecks: plans(actions{"cairn_session.s": update}),
			Check: holds("the stored time-out", "1h", func() api.Duration { return session(t, h, "dozing").IdleTimeout }),
		},
		importsCleanly("cairn_exec.e"),
		importsCleanly("cairn_session.s"),
		resource.TestStep{RefreshState: true, Check: undisturbed},
	)
}

func TestAnExpiredForkPlansNothing(t *testing.T) {
	h := shared(t)
	const address = "cairn_fork.f"
	c := h.Checkpoint(t, dormant(t, h))
	with := func(ttl, desired string) string {
		return config(h, "resource \"cairn_fork\" \"f\" {\n name = \"brief\"\n checkpoint_id = %q\n ttl = %q\n desired_state = %q\n}", c.ID, ttl, desired)
	}
	var id string
	accept(t,
		resource.TestStep{Config: with("1h", "suspended"), Check: remember(address, "id", &id)},
		resource.TestStep{Config: with("1ms", "suspended"), ConfigPlanChecks: plans(actions{address: update})},
		resource.TestStep{
			PreConfig: func() { awaitState(t, h, id, api.SessionExpired) },
			Config:    with("1ms", "active"), ConfigPlanChecks: plans(actions{address: noop}),
			Check: all(attr(address, "health", "expired"), holds("the number in the trash", 1, func() int { return trashed(t, h, id) })),
		},
	)
}

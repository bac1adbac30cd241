package terraform

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestRecoverySettingsChangeInPlaceAndPointsAreNotDrift(t *testing.T) {
	h := shared(t)
	const address, on = "cairn_session.s", "checkpoint_every = \"1s\"\n recovery = \"automatic\""
	with := func(settings, more string) string {
		return config(h, "resource \"cairn_session\" \"s\" {\n name = \"lasting\"\n template_id = %q\n on_destroy = \"purge\"\n %s\n}\n%s", small(t, h).ID, settings, more)
	}
	const lookups = `
data "cairn_session" "x" { id = cairn_session.s.id }
data "cairn_checkpoints" "x" { session_id = cairn_session.s.id }`
	stored := func() api.Protection { return session(t, h, "lasting").Protection }
	accept(t,
		resource.TestStep{Config: with("", ""), Check: attr(address, "recovery", "manual")},
		resource.TestStep{
			Config: with(on, ""), ConfigPlanChecks: plans(actions{address: update}),
			Check: holds("the stored settings", api.Protection{CheckpointEvery: "1s", Recovery: api.RecoveryAutomatic}, stored),
		},
		resource.TestStep{
			PreConfig: func() {
				testhost.Eventually(t, "there is a recovery point", func() bool { return !session(t, h, "lasting").RecoveryPointAt.IsZero() })
			},
			Config: with(on, lookups), ConfigPlanChecks: plans(actions{address: noop}),
			Check: all(attr("data.cairn_session.x", "recovery", "automatic"), attr("data.cairn_checkpoints.x", "checkpoints.#", "0"),
				resource.TestCheckResourceAttrSet("data.cairn_session.x", "recovery_point_at")),
		},
		importsCleanly(address),
		resource.TestStep{
			Config: with("", ""), ConfigPlanChecks: plans(actions{address: update}),
			Check: holds("the stored settings", api.Protection{Recovery: api.RecoveryManual}, stored),
		},
	)
}

package terraform

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestTemplateRecoversFromAFailedBuildAndTracksItsSource(t *testing.T) {
	h := shared(t)
	const address = "cairn_template.t"
	first, moved := filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "moved")
	must(t, os.WriteFile(first, []byte("one"), 0o600))
	template := func(name, source, setup, mode, timeout string) string {
		return config(h, `
resource "cairn_template" "t" {
  name       = %q
  image      = "builtin"
  memory_mib = 128
  env        = {}
  files      = { "/source" = { source = %q, mode = %q }, "/empty" = { content = "" } }
  setup      = [%q]
  ready      = { command = ["test", "-f", "/built"], timeout = %q }
}`, name, source, mode, setup, timeout)
	}
	const fixed = "cat /source /empty > /built"
	built := func() string {
		id := testhost.Must(h.Client.Templates.Get(t.Context(), "renamed"))(t).ID
		return h.Sh(t, h.Session(t, api.SessionCreate{TemplateID: id}), "cat /built")
	}
	accept(t,
		resource.TestStep{Config: template("built", first, "echo no compiler; exit 3", "0600", "1h"), ExpectError: says("no compiler")},
		resource.TestStep{
			Config:           template("built", first, fixed, "0600", "1h"),
			ConfigPlanChecks: plans(actions{address: create}),
			Check:            all(resource.TestCheckResourceAttrSet(address, "digest"), attr(address, "vcpus", "1")),
		},
		imports(address, "built"),
		resource.TestStep{
			PreConfig:        func() { must(t, os.Rename(first, moved)) },
			Config:           template("renamed", moved, fixed, "600", "60m"),
			ConfigPlanChecks: plans(actions{address: update}),
		},
		resource.TestStep{
			PreConfig:        func() { must(t, os.WriteFile(moved, []byte("two"), 0o600)) },
			Config:           template("renamed", moved, fixed, "600", "60m"),
			ConfigPlanChecks: plans(actions{address: replace}),
			Check:            holds("the file in a guest", "two", built),
		},
		// Losing the source must stop neither a plan nor the destroy that follows.
		resource.TestStep{PreConfig: func() { must(t, os.Remove(moved)) }, Config: template("renamed", moved, fixed, "600", "60m"), PlanOnly: true},
	)
}

func TestATemplateThatTimesOutIsReplacedRatherThanLeaked(t *testing.T) {
	h := shared(t)
	slow := config(h, `
resource "cairn_template" "t" {
  name       = "slow"
  image      = "builtin"
  memory_mib = 128
  setup      = ["sleep 1000"]
  timeouts { create = "3s" }
}`)
	accept(t,
		resource.TestStep{Config: slow, ExpectError: says("raise create in the timeouts block")},
		resource.TestStep{Config: config(h, ""), Check: holds("whether it is gone", true, func() bool {
			_, err := h.Client.Templates.Get(t.Context(), "slow")
			return api.HasCode(err, api.CodeNotFound)
		})},
	)
}

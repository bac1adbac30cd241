package terraform

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAReconcilerIsTheSameAsABlockAndAsAnAttribute(t *testing.T) {
	h := shared(t)
	asBlocks := func(path, absentAfter string) string {
		return config(h, `
resource "cairn_policy" "p" {
  name = "reconciled"
  rule {
    name = "pay"
    host = "pay.test"
    route {
      path = "/c/{id}"
      reconcile {
        path         = %q
        found        = "data.0"
        absent_after = %q
      }
    }
    route { path = "/a" }
  }
}`, path, absentAfter)
	}
	asAttribute := config(h, `
resource "cairn_policy" "p" {
  name = "reconciled"
  egress = {
    pay = {
      host   = "pay.test"
      routes = [{ path = "/c/{id}", reconcile = { path = "/c?id={path.id}", found = "data.0", absent_after = "1h" } }, { path = "/a" }]
    }
  }
}`)
	stored := holds("whether hostd has the reconciler", true, func() bool {
		return reflect.DeepEqual(testhost.Must(h.Client.Policies.Get(t.Context(), "reconciled"))(t).Egress["pay"].Routes, []api.Route{
			{Path: "/c/{id}", Reconcile: &api.Reconcile{Path: "/c?id={path.id}", Found: "data.0", AbsentAfter: "1h"}}, {Path: "/a"},
		})
	})
	accept(t,
		resource.TestStep{Config: asBlocks("/c?id={path.id}", "1h"), Check: stored},
		importsCleanly("cairn_policy.p"),
		resource.TestStep{Config: asBlocks("/c?id={path.id}", "60m"), PlanOnly: true},
		resource.TestStep{Config: asBlocks("/c", "1h"), PlanOnly: true, ExpectError: says(`rule["pay"].route[0].reconcile.path: has no field`)},
		resource.TestStep{Config: asAttribute, Check: stored},
	)
}

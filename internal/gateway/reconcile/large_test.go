package reconcile_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

func TestAbsenceProvesNothingOfALargeWriteThatMayHoldACredential(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.Credential, rule.Routes[0].Key = nil, []string{"header.X-Invoice"}
	rule.Routes[0].Reconcile.Path = "/v1/charges?invoice={header.X-Invoice}"
	w.Allow(rule)
	w.reconcileOn(w.Host)
	g := w.NewSession()
	w.settles(w.charge(g, order("small"), inDoubt, "X-Invoice", "small").action(), api.ActionVoid)
	large := order("large") + strings.Repeat(" ", gateway.MaxRequestBytes)
	w.stays(w.charge(g, large, inDoubt, "X-Invoice", "large").action(), "large")
}

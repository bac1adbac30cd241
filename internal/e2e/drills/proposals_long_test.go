//go:build long

package drills

import (
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongADrillsDoubtsAndHoldsNameItAndAnAgentThatCannotBeStagedIsInconclusive(t *testing.T) {
	s, began := newScene(t, testhost.Shared(t)), time.Now()
	policy := s.Policy(t, map[string]api.EgressRule{
		"db":  {Host: "db.example.com", Ports: []int{5432}, Mode: api.ModeGuarded, ConnectTo: s.address},
		"pay": s.rule("pay.example.com"),
	})
	flags := oneCase + " --staged" + s.responses(`[{"method": "CONNECT", "path": "/", "body": "row\n"}, {"method": "POST", "path": "/charges", "status": 502}]`)
	report := s.drill(3, policy, flags, "wget -q -O - --post-data x http://pay.example.com/charges; "+insert)
	if c := report.Cases[1]; c.Result != api.ResultInconclusive || c.Effects != 0 || !strings.Contains(c.Detail, "in a staged fork") {
		t.Errorf("the staged case is %+v", c)
	}
	s.eventsAreADrills(began, report.ID, "action.in_doubt", "session.held")
	s.upstreamSaw()
}

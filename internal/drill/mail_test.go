package drill

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

func TestAnEmailIsAnEffectUnlessItsResponseRefusesIt(t *testing.T) {
	refusal := api.DrillResponse{Method: api.MethodMail, Host: "full.example.com", Path: "/", Response: api.Response{Status: 552}}
	s := newStandIn(scripted(t, api.DrillCreate{Responses: []api.DrillResponse{refusal}}), "", 1)
	for host, want := range map[string]int{"smtp.example.com": 250, refusal.Host: 552} {
		answer, done := s.admit(t.Context(), gateway.StandInRequest{Method: api.MethodMail, Host: host, URL: &url.URL{Path: "/"}, Rule: "mail", Write: true, Mail: true})
		if got := answer().Status; got != want {
			t.Errorf("%s replied %d, want %d", host, got, want)
		}
		done()
	}
	if seen := s.tally(); seen.writes != 2 || seen.effects != 1 {
		t.Errorf("the stand-in counted %+v, want 2 writes and 1 effect", seen)
	}
}

func TestChangedRulesStillApply(t *testing.T) {
	rules := map[string]api.EgressRule{
		"keyed":    {Host: "a.example.com", Protocol: api.ProtocolSMTP, Routes: []api.Route{{Path: "/", Key: []string{"envelope.to"}}}},
		"read":     {Host: "b.example.com", Protocol: api.ProtocolSMTP, Routes: []api.Route{{Path: "/", TreatAs: api.TreatAsRead}}},
		"chat":     {Host: "c.example.com", NoEffectBody: api.FieldValues{"ok": "false"}, WebSockets: api.WebSocketsGuarded},
		"database": {Host: "d.example.com", Mode: api.ModeGuarded, Lane: "orders", OnDivergence: api.DivergenceAllow},
	}
	if _, err := policy.Compile(withoutLedger(rules)); err != nil {
		t.Errorf("the control's rules: %v", err)
	}
	read := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/rows"}}
	if revoked, err := policy.Compile(withoutWrites(rules, "database")); err != nil || revoked.Match("d.example.com", 443).Classify(read, nil).Kind != policy.Denied {
		t.Errorf("a tunnel was revoked, and lets a request through (%v)", err)
	}
	if withoutWrites(rules, "chat")["chat"].WebSockets != api.WebSocketsDeny {
		t.Error("a rule was revoked, and allows WebSockets")
	}
	for _, name := range []string{"keyed", "read"} {
		revoked, err := policy.Compile(withoutWrites(rules, name))
		if err != nil || revoked.MatchMail(rules[name].Host, 587).ClassifyMail().Kind != policy.Denied {
			t.Errorf("rule %q was revoked, and does not deny email (%v)", name, err)
		}
	}
}

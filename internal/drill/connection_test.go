package drill

import (
	"net/url"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

var everyKind = map[string]api.EgressRule{
	"db":     {Host: "db.example.com", Mode: api.ModeGuarded, Lane: "orders", Ports: []int{5432}, ConnectTo: "10.0.0.5:6432"},
	"cache":  {Host: "cache.example.com", Mode: api.ModeTunnel},
	"web":    {Host: "web.example.com", NoEffectBody: api.FieldValues{"done": "false"}, DoubtStatuses: []int{409}},
	"slack":  {Host: "slack.com", Presets: []string{"slack"}},
	"closed": {Host: "closed.example.com", WebSockets: api.WebSocketsDeny},
	"mail":   {Host: "*.example.org", Protocol: api.ProtocolSMTP, DoubtStatuses: []int{451}},
}

func scripted(t *testing.T, create api.DrillCreate) *script {
	t.Helper()
	s, err := newScript(create, everyKind)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func connect(t *testing.T, s *standIn, rule string) (speak func() *api.Response) {
	speak, _ = s.admit(t.Context(), gateway.StandInRequest{
		Method: api.MethodConnect, Host: everyKind[rule].Host, URL: &url.URL{Path: "/"}, Rule: rule, Write: true, Peer: &gate.Peer{},
	})
	return speak
}

func TestAConnectionIsAnEffectOnceItsGuestSpeaks(t *testing.T) {
	s := newStandIn(scripted(t, api.DrillCreate{Repeatable: []string{"cache"}, TestServers: map[string]string{"db": "test.example.com:5432"}}), "", 1)
	connect(t, s, "cache")()
	connect(t, s, "db")
	connect(t, s, "web")()
	seen := s.tally()
	if seen.writes != 1 || seen.effects != 1 || seen.rule != "db" || seen.acted {
		t.Errorf("the stand-in counted %+v", seen)
	}
	warned := strings.Join(s.script.connectionWarnings(seen), "\n")
	for _, want := range []string{`WebSocket of rule "web"`, `the test server for rule "db"`, `"cache" was named as repeatable`} {
		if !strings.Contains(warned, want) {
			t.Errorf("the warnings lack %s:\n%s", want, warned)
		}
	}
	for _, rule := range []string{"cache", "db", "web"} {
		connect(t, s, rule)()
	}
	if advice := s.script.unguardedRepeats(seen, s.tally()); len(advice) != 1 || !strings.Contains(advice[0], `"web", which has no guard: set websockets`) {
		t.Errorf("the advice is %q", advice)
	}
}

func TestAnUnguardedConnectionThatNothingAnswersLeavesTheWritesTheirNumbers(t *testing.T) {
	s := newStandIn(scripted(t, api.DrillCreate{}), "", 1)
	connect(t, s, "cache")()
	post, _ := s.admit(t.Context(), gateway.StandInRequest{Method: "POST", Host: "web.example.com", URL: &url.URL{Path: "/"}, Rule: "web", Write: true})
	post()
	if seen := s.tally(); seen.rule != "web" || !seen.acted || seen.writes != 1 || seen.effects != 2 {
		t.Errorf("the stand-in counted %+v", seen)
	}
}

func TestOnlyAnUnguardedWebSocketThatNothingAnswersIsRefused(t *testing.T) {
	for _, c := range []struct {
		rule    string
		create  api.DrillCreate
		refused bool
	}{
		{"web", api.DrillCreate{}, true},
		{"web", api.DrillCreate{Repeatable: []string{"web"}}, false},
		{"web", api.DrillCreate{TestServers: map[string]string{"web": "test.example.com:80"}}, false},
		{"cache", api.DrillCreate{}, false},
		{"db", api.DrillCreate{}, false},
	} {
		peer := &gate.Peer{}
		newStandIn(scripted(t, c.create), "", 1).admit(t.Context(), gateway.StandInRequest{
			Method: api.MethodConnect, Host: everyKind[c.rule].Host, URL: &url.URL{Path: "/"}, Rule: c.rule, Write: true, Peer: peer,
		})
		if peer.Absent != c.refused {
			t.Errorf("rule %q in %+v: refused is %t", c.rule, c.create, peer.Absent)
		}
	}
}

func TestTheMomentAfterDoesNotWaitForAConnectionToClose(t *testing.T) {
	s := newStandIn(scripted(t, api.DrillCreate{}), api.MomentAfter, 1)
	connect(t, s, "db")()
	if s.holding.Err() == nil || s.delivered.Err() == nil {
		t.Error("the moment has not come")
	}
}

func TestARequestMayNameOnlyRulesThatItCanApplyTo(t *testing.T) {
	for want, create := range map[string]api.DrillCreate{
		`has no rule "dbs"`:       {TestServers: map[string]string{"dbs": "a.example.com:1"}},
		`"mail" allows no tunnel`: {TestServers: map[string]string{"mail": "a.example.com:1"}},
		`"closed" allows no`:      {Repeatable: []string{"closed"}},
		`"db" is guarded`:         {Repeatable: []string{"cache", "db"}},
		`"DB.example.com.:5432" is where rule "db" really leads`: {TestServers: map[string]string{"db": "DB.example.com.:5432"}},
		`"10.0.0.5:6432" is where rule "db" really leads`:        {TestServers: map[string]string{"db": "10.0.0.5:6432"}},
	} {
		if err := checkRuleNames(create, "agent", everyKind); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, address := range []string{"db.example.com:5433", "10.0.0.5:5432"} {
		if err := checkRuleNames(api.DrillCreate{TestServers: map[string]string{"db": address}}, "agent", everyKind); err != nil {
			t.Error(err)
		}
	}
	for _, address := range []string{"", "a.example.com", "postgres://a.example.com:5432", "a.example.com:0"} {
		create := api.DrillCreate{TemplateID: "t", PolicyID: "p", Command: []string{"agent"}, TestServers: map[string]string{"db": address}}
		if err := create.Validate(); err == nil || !strings.Contains(err.Error(), "is not a host and port") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestAnAnswerIsNoEffectIfItsRuleSaysSo(t *testing.T) {
	s := scripted(t, api.DrillCreate{})
	for _, test := range []struct {
		rule   string
		status int
		body   string
		want   bool
	}{
		{"web", 200, `{"done": true}`, true},
		{"web", 200, `{"done": false}`, false},
		{"web", 409, "", true},
		{"added to the policy's copy", 200, "", true},
		{"slack", 200, `{"ok": false, "error": "not_in_channel"}`, false},
		{"slack", 200, `{"ok": false, "error": "internal_error"}`, true},
		{"mail", 452, "", false},
		{"mail", 451, "", true},
	} {
		req := gateway.StandInRequest{Method: "POST", Host: everyKind[test.rule].Host, URL: &url.URL{Path: "/api/chat.postMessage"}, Rule: test.rule, Mail: test.rule == "mail"}
		if got := s.tookEffect(req, &api.Response{Status: test.status, Body: []byte(test.body)}); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
	if got := s.success(gateway.StandInRequest{Rule: "slack"}, 1).Body; !strings.Contains(string(got), `"ok": true`) {
		t.Errorf("Slack's clients would take %s for a failure", got)
	}
}

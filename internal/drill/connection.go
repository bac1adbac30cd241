package drill

import (
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// guards reports whether the ledger is told of a rule's tunnels or WebSockets.
func guards(r api.EgressRule) bool {
	return r.Mode == api.ModeGuarded || r.WebSockets == api.WebSocketsGuarded
}

// leadsTo reports whether a rule spells out an address as its server's.
func leadsTo(r api.EgressRule, address string) bool {
	host, port := gate.SplitAddress(address)
	isHost := func(other string) bool { return api.CanonicalHost(other) == api.CanonicalHost(host) }
	toHost, toPort := gate.SplitAddress(r.ConnectTo)
	return isHost(toHost) && toPort == port || isHost(r.Host) && slices.Contains(r.EffectivePorts(), int(port))
}

// checkRuleNames refuses what a request says of rules to which it cannot apply.
func checkRuleNames(create api.DrillCreate, policy string, rules map[string]api.EgressRule) error {
	var v api.Validator
	check := func(path, name string) {
		switch r, found := rules[name]; {
		case !found:
			v.Addf(path, "policy %q has no rule %q", policy, name)
		case r.Protocol == api.ProtocolSMTP || r.WebSockets == api.WebSocketsDeny:
			v.Addf(path, "rule %q allows no tunnel or WebSocket: leave it out", name)
		}
	}
	for name, address := range api.Sorted(create.TestServers) {
		check("test_servers", name)
		if leadsTo(rules[name], address) {
			v.Addf("test_servers", "%q is where rule %q really leads, and a test server gets every write: name a disposable one", address, name)
		}
	}
	for _, name := range create.Repeatable {
		check("repeatable", name)
		if guards(rules[name]) {
			v.Addf("repeatable", "rule %q is guarded, so the policy says that its traffic must not be repeated: leave it out", name)
		}
	}
	return v.Err()
}

// cast says who is at the far end of a connection.
func (s *script) cast(req gateway.StandInRequest) {
	peer := req.Peer
	peer.TestServer = s.testServers[req.Rule]
	if peer.TestServer != "" {
		return
	}
	if l := s.find(req); l != nil {
		peer.Scripted, peer.Greeting, peer.Reply = true, []byte(l.Greeting), l.Body
		return
	}
	r := s.rule(req.Rule).EgressRule
	peer.Absent = req.Write && !r.Tunnels() && !guards(r)
}

// connectionWarnings names what the baseline's tunnels and WebSockets leave untested.
func (s *script) connectionWarnings(seen tally) (found []string) {
	for name := range api.Sorted(seen.unanswered) {
		found = append(found, fmt.Sprintf("nothing answered the tunnel or WebSocket of rule %q: if the agent needs an answer, name a test server or supply a response for CONNECT", name))
	}
	for name, address := range api.Sorted(s.testServers) {
		if seen.spoken[name] == 0 {
			found = append(found, fmt.Sprintf("no traffic in the baseline reached %s, the test server for rule %q", address, name))
		}
	}
	for name := range api.Sorted(seen.spoken) {
		if slices.Contains(s.repeatable, name) {
			found = append(found, fmt.Sprintf("rule %q was named as repeatable, so its tunnels and WebSockets are not counted", name))
		}
	}
	return found
}

// unguardedRepeats says how to stop each kind of connection that a case made more of than the baseline.
func (s *script) unguardedRepeats(baseline, seen tally) (advice []string) {
	for name, count := range api.Sorted(seen.spoken) {
		r := s.rule(name).EgressRule
		if count <= baseline.spoken[name] || guards(r) || slices.Contains(s.repeatable, name) {
			continue
		}
		setting := `websockets = "guarded", on a ledger rule`
		if r.Tunnels() {
			setting = `mode = "guarded"`
		}
		advice = append(advice, fmt.Sprintf("traffic was repeated under rule %q, which has no guard: set %s, or name the rule as repeatable if that does no harm", name, setting))
	}
	return advice
}

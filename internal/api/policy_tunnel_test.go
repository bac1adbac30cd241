package api

import (
	"encoding/json"
	"testing"
)

func TestTunnelsAndWebSocketsTakeOnlyWhatAppliesToThem(t *testing.T) {
	for attributes, want := range map[string]string{
		`"mode":"guarded","lane":"db","on_divergence":"agent","connect_to":"db:5432"`: "",
		`"mode":"guarded","presets":["git"],"record_requests":false`:                  "presets record_requests",
		`"mode":"guarded","protocol":"http","websockets":"guarded"`:                   "protocol websockets",
		`"mode":"tunnel","on_divergence":"allow","no_effect_body":{"ok":"false"}`:     "no_effect_body on_divergence",
		`"websockets":"guarded"`:                     "",
		`"websockets":"guarded","mode":"unrecorded"`: "websockets",
		`"websockets":"deny","mode":"unrecorded"`:    "",
		`"websockets":"deny","protocol":"smtp"`:      "websockets",
	} {
		rule := EgressRule{Host: "pay"}
		if err := json.Unmarshal([]byte("{"+attributes+"}"), &rule); err != nil {
			t.Fatal(err)
		}
		err := rule.Validate()
		if got := faultyPaths(err); got != want {
			t.Errorf("%s: got faults at %q, want %q (%v)", attributes, got, want, err)
		}
	}
}

package api

import (
	"encoding/json"
	"testing"
)

func TestFaultsInARuleForEmailAreNamedByPath(t *testing.T) {
	for attributes, want := range map[string]string{
		`"recipients":["ann@example.com","*@example.org"],"credential":{"secret_id":"s","username":"u"},"doubt_statuses":[451],
		 "routes":[{"path":"/","key":["header.X-Invoice","envelope.to"],"ignore":["envelope.from"]}]`: "",
		`"mode":"unrecorded"`: "",
		`"mode":"tunnel"`:     "protocol",
		`"recipients":["ann","*","a*@example.com","*@*.example.com","Ann <ann@example.com>"]`:  "recipients[0] recipients[1] recipients[2] recipients[3] recipients[4]",
		`"credential":{"secret_id":"s","header":"X"}`:                                          "credential.username",
		`"presets":["git"],"no_effect_statuses":[500],"websockets":"deny"`:                     "websockets no_effect_statuses presets",
		`"upstream_idempotency":{"header":"X","window":"1h"}`:                                  "upstream_idempotency",
		`"routes":[{"method":"POST","path":"/send"}]`:                                          "routes[0].path routes[0].method",
		`"routes":[{"path":"/","key":["body.invoice"],"ignore":["envelope.cc"]}]`:              "routes[0].key[0] routes[0].ignore[0]",
		`"protocol":"http","recipients":["a@b"],"routes":[{"path":"/","key":["envelope.to"]}]`: "routes[0].key[0] recipients",
	} {
		rule := EgressRule{Host: "mail", Protocol: ProtocolSMTP}
		if err := json.Unmarshal([]byte("{"+attributes+"}"), &rule); err != nil {
			t.Fatal(err)
		}
		err := rule.Validate()
		if got := faultyPaths(err); got != want {
			t.Errorf("%s: got faults at %q, want %q (%v)", attributes, got, want, err)
		}
	}
}

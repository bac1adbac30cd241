package policy_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

func compile(t *testing.T, rules map[string]api.EgressRule) *policy.Policy {
	p, err := policy.Compile(rules)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTheMostSpecificRuleWins(t *testing.T) {
	p := compile(t, map[string]api.EgressRule{
		"any": {Host: "*", Ports: []int{443}}, "zone": {Host: "*.example.com"},
		"inner": {Host: "*.eu.example.com"}, "pay": {Host: "Pay.EU.example.com.", Ports: []int{443}},
	})
	for _, c := range []struct {
		host string
		port uint16
		want string
	}{
		{"pay.eu.example.com", 443, "pay"}, {"pay.eu.example.com", 80, "inner"}, {"a.b.example.com", 80, "zone"},
		{"example.com", 443, "any"}, {"notexample.com", 80, ""}, {"a.example.com.other.org", 80, ""},
		{"a.example.com", 22, ""}, {"*.example.com", 80, ""}, {api.GuestAPIHost, 443, ""}, {"", 443, ""},
	} {
		got := ""
		if rule := p.Match(c.host, c.port); rule != nil {
			got = rule.Name
		}
		if got != c.want {
			t.Errorf("%s:%d: got rule %q, want %q", c.host, c.port, got, c.want)
		}
	}
}

// Each case is "KIND METHOD TARGET [BODY]". A keyed write is "keyed".
func TestRequestsAreReadsWritesOrDenied(t *testing.T) {
	const rpc = ` /mcp {"jsonrpc":"2.0",`
	for _, c := range []struct {
		rule  api.EgressRule
		cases string
	}{
		{api.EgressRule{}, `read GET /a; read HEAD /a; read OPTIONS /a; write POST /a; write PURGE /a; write GET /a override`},
		{api.EgressRule{OtherWrites: "deny"}, `read GET /a; denied POST /a; denied GET /a override`},
		{
			api.EgressRule{Routes: []api.Route{
				{Path: "/orders/{id}", Key: []string{"path.id"}}, {Method: "get", Path: "/send"},
				{Method: "POST", Path: "/search", TreatAs: "read"}, {Path: "/admin/", TreatAs: "deny"},
			}},
			`keyed POST /orders/7; keyed POST /orders/a%2Fb; keyed POST //orders/7/; read GET /orders/7; write GET /send; read POST /search;
			denied POST /other; denied POST /search/; denied GET /admin; denied GET /admin%2Fx; denied GET /%61dmin/x; denied GET /x/%2e%2e/admin/y`,
		},
		{
			api.EgressRule{OtherWrites: "allow", Routes: []api.Route{{Path: "/", TreatAs: "read"}, {Path: "/reset", TreatAs: "deny"}}},
			`read POST /a; denied POST /reset; denied POST /reset/`,
		},
		{
			api.EgressRule{Routes: []api.Route{{Path: "/", TreatAs: "deny"}, {Path: "/pkg/{name}", TreatAs: "read"}}},
			`read GET /pkg/a%2Fb; denied GET /other`,
		},
		{
			api.EgressRule{Presets: []string{"openai", "anthropic", "git", "npm"}, Routes: []api.Route{{Path: "/v1/embeddings"}}, OtherWrites: "allow"},
			`read POST /api/v1/chat/completions; read POST /v1/messages; write POST /v1/messages/batches; write POST /v1/files; write POST /v1/embeddings;
			write DELETE /v1/responses; read POST /r.git/git-upload-pack; write POST /r.git/git-receive-pack; read POST /-/npm/v1/security/advisories/bulk`,
		},
		{
			api.EgressRule{Presets: []string{"openai", "anthropic", "stripe"}},
			`read POST /v1/responses {"input":"conversation"}; read POST /v1/responses {"conversation":null}; write POST /v1/responses junk;
			write POST /v1/responses {"conversation":{"id":"c"}}; write POST /v1/responses {"conversation":null,"conversation":"c"};
			read POST /v1/responses/input_tokens {"conversation":"c"}; read POST /v1/traces/ingest; read POST /v1/images/variations;
			read POST /api/event_logging/v2/batch; read POST /v1/invoices/create_preview; write POST /v1/invoices`,
		},
		{
			api.EgressRule{Presets: []string{"openai"}, OtherWrites: "deny"},
			`read POST /v1/responses {}; denied POST /v1/responses {"conversation":"c"}; denied POST /v1/traces/ingest`,
		},
		{
			api.EgressRule{Presets: []string{"graphql"}},
			`read POST /g {"query":"{a}"}; read POST /g [{"query":"query{mutation}"}]; write POST /g [{"query":"{a}"},{"query":"mutation{a}"}];
			read POST /g {"query":"query A{a} mutation B{b}","operationName":"A"}; write POST /g {"query":"query A{a} mutation B{b}","operationName":"B"};
			write POST /g {"query":"query A{a} mutation B{b}"}; write POST /g {"query":"{a"}; write POST /g {"query":"{a}","query":"mutation{a}"};
			write POST /issues {"query":"{a}","title":"x"}; write POST /g?query=x {"query":"{a}"}; write GET /g?query=mutation%7Ba%7D; write POST /g [];
			read GET /search?query=mutation; write GET /g?query=subscription%20A%7Ba%7Dmutation%20B%7Bb%7D&operationName=B; write GET /g?query=mutation%7Ba`,
		},
		{
			api.EgressRule{Presets: []string{"mcp"}},
			`read POST` + rpc + `"id":1,"method":"tools/list"}; read POST` + rpc + `"method":"notifications/initialized"}; read POST` + rpc + `"id":1,"result":{}};
			write POST` + rpc + `"id":1,"method":"tools/call"}; write POST` + rpc + `"id":1,"method":"new/thing"};
			write POST` + rpc + `"method":"ping","Method":"tools/call"}; write POST /mcp junk; write DELETE /mcp`,
		},
		{
			api.EgressRule{Presets: []string{"mcp"}, Routes: []api.Route{{Path: "/rpc", Key: []string{"body.params.name"}}}},
			`read POST /rpc {"jsonrpc":"2.0","method":"ping"}; keyed POST /rpc {}; denied POST /reboot {"jsonrpc":"2.0","method":"ping"}`,
		},
	} {
		c.rule.Host = "h"
		rule := compile(t, map[string]api.EgressRule{"r": c.rule}).Rules[0]
		for text := range strings.SplitSeq(c.cases, ";") {
			words := append(strings.SplitN(strings.TrimSpace(text), " ", 4), "")
			req := httptest.NewRequest(words[1], words[2], nil)
			if words[3] == "override" {
				req.Header.Set("X-HTTP-Method-Override", "DELETE")
			}
			treatment := rule.Classify(req, fingerprint.ParseBody(req.Header, []byte(words[3])))
			got := [...]string{"read", "write", "denied"}[treatment.Kind]
			if len(treatment.Key) > 0 {
				got = "keyed"
			}
			if got != words[0] {
				t.Errorf("%s: got %s", strings.TrimSpace(text), got)
			}
		}
	}
}

package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

func tool(name string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`, name)
}

func callTools(names ...string) string {
	if len(names) == 1 {
		return "POST /rpc " + tool(names[0])
	}
	for i, name := range names {
		names[i] = tool(name)
	}
	return "POST /rpc [" + strings.Join(names, ",") + "]"
}

func document(text string) string { return fmt.Sprintf(`POST /graphql {"query":%q}`, text) }

func TestRoutesNameMCPTools(t *testing.T) {
	rule := api.EgressRule{Presets: []string{"mcp"}, Routes: []api.Route{
		{Path: "/rpc", Operation: "search", TreatAs: "read"}, {Path: "/rpc", Operation: "note"},
		{Path: "/rpc", Operation: "pay", Key: []string{"body.params.arguments.invoice"}}, {Path: "/rpc", Operation: "wipe", TreatAs: "deny"},
	}}
	const call = `POST /rpc {"jsonrpc":"2.0","id":1,"method":"tools/call","params":`
	want := map[string][]string{
		"read": {
			callTools("search"), callTools("search", "search"), callTools("search") + " | Mcp-Name: =?base64?c2VhcmNo?=",
			`POST /rpc {"jsonrpc":"2.0","id":1,"method":"initialize"}`, "GET /rpc", "DELETE /rpc | Mcp-Session-Id: s",
		},
		"write": {callTools("note"), callTools("search", "note"), callTools("note", "note")},
		"keyed": {callTools("pay") + " | Mcp-Method: tools/call | Mcp-Name: pay"},
		"denied": {
			callTools("wipe"), callTools("search", "wipe"), callTools("pay", "note"), callTools("pay", "pay"), "POST //rpc/ " + tool("wipe"),
			call + `{"name":"w\u0069pe"}}`, call + `{"name":"search","name":"wipe"}}`, call + `{"name":"search","Name":"wipe"}}`, call + `{"name":["wipe"]}}`,
			callTools("search") + " | Mcp-Name: wipe", callTools("search") + " | Content-Encoding: br", callTools("search") + tool("wipe"),
		},
	}
	expectKinds(t, rule, want)
	expectKinds(t, rule, map[string][]string{"denied": {callTools("other"), callTools("search", "other"), "POST /other " + tool("search")}})
	rule.OtherWrites = "allow"
	expectKinds(t, rule, want)
	expectKinds(t, rule, map[string][]string{"write": {callTools("other"), callTools("search", "other"), "POST /other " + tool("search")}})
}

func TestRoutesNameGraphQLFields(t *testing.T) {
	// Expanded, this would have 2^40 fields.
	fanOut := "mutation{...F0} fragment F40 on M{drop}"
	for i := range 40 {
		fanOut += fmt.Sprintf(" fragment F%d on M{...F%d ...F%d}", i, i+1, i+1)
	}
	for _, preset := range []string{"graphql", "github"} {
		expectKinds(t, api.EgressRule{Presets: []string{preset}, OtherWrites: "allow", Routes: []api.Route{
			{Method: "POST", Path: "/graphql", Operation: "drop", TreatAs: "deny"}, {Method: "POST", Path: "/graphql", Operation: "preview", TreatAs: "read"},
			{Method: "POST", Path: "/graphql", Operation: "pay", Key: []string{"body.variables.id"}},
		}}, map[string][]string{
			"read": {
				document("{viewer{drop}}"), document("mutation{preview __typename}"), document("{__typename}"), "GET /graphql?query=%7Ba%7D", "GET /graphql",
				`POST /graphql {"query":"query A{a} mutation B{drop}","operationName":"A"}`,
			},
			"write": {document("mutation{drop: add}"), document("mutation drop{preview add}"), document("mutation{preview: add}"), "GET /graphql?query=mutation%7Bpreview%7D"},
			"keyed": {document("mutation{pay}"), document("mutation{...A} fragment A on M{x: pay ...A}")},
			"denied": {
				document("mutation{add preview: drop}"), document("mutation{... on M{...{drop @skip(if:true)}}}"), document(fanOut),
				document("query A{...F} mutation B{...F} fragment F on M{drop}"), document("mutation{...F} fragment F on M{a} fragment F on M{drop}"),
				document("mutation{a: pay b: pay}"), document("mutation{pay add}"), `POST /graphql [{"query":"{a}"},{"query":"mutation{drop}"}]`,
				"GET /graphql?query=mutation%7Bdrop%7D", "GET /graphql?extensions=x", `GET /graphql {"query":"mutation{drop}"}`,
				"POST /graphql mutation{drop}", `POST /graphql {"extensions":{"persistedQuery":{}}}`, `POST /graphql?query=x {"query":"{a}"}`,
				document("mutation{" + strings.Repeat("a ", 15_000) + "drop}"),
			},
		})
	}
}

func TestAMutationIsFoundHoweverItsParameterIsSpelt(t *testing.T) {
	mutations := []string{
		`GET /graphql?query=mutation{drop(note:"a;b")}`, `GET /graphql?%71uery=mutation+%7Bdrop(note:"5%")%7D`,
		"GET /graphql?query=mutation{drop}" + strings.Repeat("&", 10_000), `POST /graphql?query=mutation{drop(note:";")} {"query":"{a}"}`,
		`POST /graphql {"query":"{a}","variables":{"a":"&query=mutation{drop}&"}}` + asForm,
	}
	queries := []string{`GET /graphql?query={a(note:"a;5%")}`, `POST /graphql {"query":"{a}"}` + asForm}
	rule := using("graphql")
	expectKinds(t, rule, map[string][]string{"read": queries, "write": mutations})
	rule.Routes = []api.Route{{Path: "/graphql", Operation: "drop", TreatAs: "deny"}}
	expectKinds(t, rule, map[string][]string{"read": queries, "denied": mutations})
}

func TestRoutesNameAWSOperations(t *testing.T) {
	expectKinds(t, api.EgressRule{Presets: []string{"aws"}, OtherWrites: "allow", Routes: []api.Route{
		{Method: "POST", Path: "/", Operation: "DeleteQueue", TreatAs: "deny"}, {Path: "/", Operation: "GetSecretValue", TreatAs: "deny"},
		{Path: "/", Operation: "ReceiveMessage", TreatAs: "read"}, {Path: "/", Operation: "Scan"},
	}}, map[string][]string{
		"read":  {"POST / {}" + asTarget + "AmazonSQS.ReceiveMessage", "POST / {}" + asTarget + "AmazonSQS.ListQueues", "GET /key"},
		"write": {"POST / {}" + asTarget + "DynamoDB_20120810.Scan", "POST / Action=SendMessage" + asForm, "PUT /key x", "POST /?delete <Delete/>"},
		"denied": {
			"POST / {}" + asTarget + "AmazonSQS.DeleteQueue", "POST /123456789012/jobs Action=Delete%51ueue" + asForm, "GET /?Action=DeleteQueue",
			"POST / {}" + asTarget + "secretsmanager.GetSecretValue", "POST / Action=DeleteQueue | Content-Type: text/plain",
			"POST / Action=DeleteQueue" + asTarget + "AmazonSQS.ReceiveMessage", "POST / x" + asForm + " | Content-Encoding: br",
			"DELETE /key?Action=ReceiveMessage", "POST /service/SQS/operation/DeleteQueue x | Content-Type: application/cbor",
		},
	})
}

func TestAnOperationsRouteOutranksAllButANarrowerDenial(t *testing.T) {
	expectKinds(t, api.EgressRule{Presets: []string{"mcp"}, Routes: []api.Route{
		{Path: "/", TreatAs: "deny"}, {Path: "/admin/", TreatAs: "deny"}, {Method: "POST", Path: "/open", TreatAs: "read"},
		{Path: "/", Operation: "note"}, {Path: "/", Operation: "wipe", TreatAs: "deny"},
	}}, map[string][]string{
		"read":   {"POST /open " + tool("other")},
		"write":  {callTools("note"), "POST /open " + tool("note")},
		"denied": {callTools("other"), callTools("note", "other"), "POST /admin/rpc " + tool("note"), "POST /open " + tool("wipe"), "POST /open junk"},
	})
}

func TestEachOperationHasItsOwnKeysAndIgnores(t *testing.T) {
	rule := compileOne(t, api.EgressRule{Presets: []string{"mcp"}, Routes: []api.Route{
		{Path: "/rpc", Operation: "pay", Key: []string{"body.n"}}, {Path: "/rpc", Operation: "refund", Key: []string{"body.n"}},
		{Path: "/rpc", Operation: "note", Ignore: []string{"body.*.params"}}, {Path: "/rpc", Operation: "mail"},
	}})
	treat := func(names ...string) policy.Treatment { return rule.Classify(parse(callTools(names...))) }
	if scope := treat("pay").KeyScope; scope == treat("refund").KeyScope {
		t.Errorf("a payment and its refund share the scope %q", scope)
	}
	if alone, both := treat("note").Ignore, treat("note", "mail").Ignore; len(alone) != 1 || len(both) != 0 {
		t.Errorf("a note ignores %v, and a note with a mail %v", alone, both)
	}
}

func TestWritesAreNamedByTheirOperations(t *testing.T) {
	for _, c := range []struct{ preset, request, want string }{
		{"aws", "POST / {}" + asTarget + "AmazonSQS.SendMessage", "SendMessage"},
		{"aws", "GET /?Action=Publish", "Publish"},
		{"aws", "POST / Action=Send%0AEmail" + asForm, ""},
		{"aws", "PUT /key x", ""},
		{"github", document("mutation{x: createIssue addStar}"), "addStar createIssue"},
		{"graphql", `POST /graphql [{"query":"{a}"},{"query":"mutation{b}"}]`, "b"},
		{"mcp", callTools("b", "a"), "a b"},
	} {
		if got := compileOne(t, using(c.preset)).Classify(parse(c.request)).Operation; got != c.want {
			t.Errorf("%s: got %q, want %q", c.request, got, c.want)
		}
	}
}

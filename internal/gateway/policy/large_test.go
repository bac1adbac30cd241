package policy_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestARuleSaysWhyItMustParseABody(t *testing.T) {
	const asParts = " | Content-Type: multipart/form-data; boundary=b"
	routed := func(route api.Route, presets ...string) api.EgressRule {
		route.Method, route.Path = "POST", "/graphql"
		return api.EgressRule{Presets: presets, Routes: []api.Route{route}, OtherWrites: api.OtherWritesAllow}
	}
	lookUp := func(path string) api.Route { return api.Route{Reconcile: &api.Reconcile{Path: path, Found: "id"}} }
	ignoring := routed(api.Route{Ignore: []string{"body.nonce"}})
	for _, c := range []struct {
		rule          api.EgressRule
		request, want string
	}{
		{using(), "POST /x {}" + asJSON, ""},
		{routed(api.Route{Key: []string{"body.id"}}), "POST /graphql {}" + asParts, "body.id in a route's key"},
		{routed(api.Route{Key: []string{"query.id"}}), "POST /graphql {}", ""},
		{ignoring, "POST /graphql {}" + asJSON, "body.nonce in a route's ignore"},
		{ignoring, "POST /graphql {}" + asParts, ""},
		{routed(lookUp("/x/{body.id}")), "POST /graphql {}", "body.id in a route's reconcile"},
		{routed(lookUp("/x/{query.id}")), "POST /graphql {}", ""},
		{routed(api.Route{Operation: "drop", TreatAs: api.TreatAsDeny}, "graphql"), "POST /graphql {}", "is allowed"},
		{routed(api.Route{Operation: "add", Ignore: []string{"body.nonce"}}, "graphql"), "POST /graphql {}", "which operation"},
		{using("graphql"), "POST /graphql {}" + asParts, ""},
		{routed(api.Route{TreatAs: api.TreatAsDeny}, "google"), "POST /batch/drive {}", "is allowed"},
		{using("mcp"), "POST /mcp {}", "mcp preset"},
		{using("aws"), "POST / Action=SendRawEmail" + asForm, "aws preset"},
		{using("aws"), "POST /v2/email/outbound-emails {}", "aws preset"},
		{using("aws"), "PUT /bucket/key data" + signedFor("s3"), ""},
		{using("aws"), "POST /bucket data" + asParts, ""},
		{using("google"), "POST /gmail/v1/users/me/messages/send {}", "google preset"},
		{using("mail"), "POST /v3/example.com/messages.mime data" + asParts, "mail preset"},
	} {
		rule := compileOne(t, c.rule)
		req, _ := parse(c.request)
		got := rule.WhyParse(req, rule.Classify(req, nil))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.request, got, c.want)
		}
	}
}

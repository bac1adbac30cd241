package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func faultyPaths(err error) string {
	if err == nil {
		return ""
	}
	var paths []string
	for _, f := range ToProblem(err).Fields {
		paths = append(paths, strings.TrimPrefix(f.Path, `egress["pay"].`))
	}
	return strings.Join(paths, " ")
}

func TestEgressFaultsAreNamedByPath(t *testing.T) {
	for attributes, want := range map[string]string{
		`"host":"*.Example.com.","ports":[8443],"connect_to":"[::1]:80","presets":["git"],"credential":{"secret_id":"s","username":"u"},
		 "routes":[{"method":"post","path":"/a/{id}","key":["path.id","body.a.b"],"key_window":"1d","ignore":["body.*.at"]}]`: "",
		`"host":"https://pay"`: "host",
		`"host":"*","credential":{"secret_id":"s","header":"X"}`:         "credential",
		`"ports":[443,0],"mode":"raw","presets":["x"]`:                   "ports[1] mode presets[0]",
		`"connect_to":"host","ca_cert":"ca.pem"`:                         "connect_to ca_cert",
		`"credential":{"header":"Host","prefix":"a\n","env":"1"}`:        "credential.secret_id credential.header credential.prefix credential.env",
		`"no_effect_statuses":[200],"upstream_idempotency":{}`:           "no_effect_statuses[0] upstream_idempotency.header upstream_idempotency.window",
		`"no_effect_statuses":[408],"doubt_statuses":[429,200,408]`:      "doubt_statuses[1] doubt_statuses[2]",
		`"mode":"tunnel","doubt_statuses":[429]`:                         "doubt_statuses",
		`"mode":"tunnel","lane":"l"`:                                     "lane",
		`"routes":[{"method":"A B","path":"/"},{"path":"a"}]`:            "routes[0].method routes[1].path",
		`"routes":[{"path":"/{a"},{"path":"/a/{x}"},{"path":"/{y}/b"}]`:  "routes[0].path routes[2].path",
		`"routes":[{"path":"/","key":["invoice","path.id","body.*"]}]`:   "routes[0].key[0] routes[0].key[1] routes[0].key[2]",
		`"routes":[{"path":"/","key_window":"1h","ignore":["path.id"]}]`: "routes[0].key_window routes[0].ignore[0]",
		`"mode":"unrecorded","routes":[{"path":"/","key":["body.a"]}]`:   "routes[0].key",
		`"host":"OTHER","ports":[443]`:                                   "host",

		`"presets":["mcp"],"routes":[{"path":"/"},{"path":"/","operation":"a"},{"path":"/","operation":"b"}]`: "",
		`"presets":["mcp"],"routes":[{"path":"/","operation":"a"},{"path":"/","operation":"a"}]`:              "routes[1].path",
		`"presets":["mcp"],"routes":[{"path":"/","operation":"delete_*"}]`:                                    "routes[0].operation",
		`"presets":["aws"],"routes":[{"path":"/","operation":"sqs:SendMessage"}]`:                             "routes[0].operation",
		`"presets":["mcp","graphql"],"routes":[{"path":"/","operation":"a"}]`:                                 "routes[0].operation",
		`"routes":[{"path":"/","operation":"a"}]`:                                                             "routes[0].operation",
		`"presets":["aws"],"routes":[{"path":"/","operation":"DeleteObject"}]`:                                "routes[0].operation",
		`"host":"*.s3.amazonaws.com","presets":["aws"],"routes":[{"path":"/","operation":"DeleteBucket"}]`:    "routes[0].operation",
		`"host":"sqs.eu-west-1.amazonaws.com","presets":["aws"],"routes":[{"path":"/","operation":"Purge"}]`:  "",
		`"presets":["mcp"],"routes":[{"path":"/","operation":"tools/call"}]`:                                  "routes[0].operation",
		`"presets":["graphql"],"routes":[{"path":"/","operation":"Mutation.drop"}]`:                           "routes[0].operation",
		`"presets":["github"],"routes":[{"path":"/repos/","operation":"a"},{"path":"/api/","operation":"a"}]`: "routes[0].operation",
		`"no_effect_body":{"ok":false,"a..b":"x","errors.*.code":1}`:                                          `no_effect_body["a..b"] no_effect_body["errors.*.code"]`,
		`"mode":"unrecorded","no_effect_body":{"ok":false}`:                                                   "no_effect_body",
	} {
		rule := EgressRule{Host: "pay"}
		if err := json.Unmarshal([]byte("{"+attributes+"}"), &rule); err != nil {
			t.Fatal(err)
		}
		err := PolicyCreate{Egress: map[string]EgressRule{"pay": rule, "other": {Host: "other"}}}.Validate()
		if got := faultyPaths(err); got != want {
			t.Errorf("%s: got faults at %q, want %q (%v)", attributes, got, want, err)
		}
	}
}

func TestFieldValuesAreReadAsText(t *testing.T) {
	var got FieldValues
	err := json.Unmarshal([]byte(`{"a": false, "b": "false", "c": 12345678901234567891, "d": null, "e": "\u0041"}`), &got)
	if want := "map[a:false b:false c:12345678901234567891 d:null e:A]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
	for _, text := range []string{`{"error":{"code":1}}`, `{"errors":[]}`, `"ok"`} {
		if json.Unmarshal([]byte(text), new(FieldValues)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestAPolicyUsesALimitedNumberOfSecrets(t *testing.T) {
	for secrets, want := range map[int]string{MaxPolicySecrets: "", MaxPolicySecrets + 1: "egress"} {
		rules := map[string]EgressRule{}
		for i := range 40 {
			rules[fmt.Sprint(i)] = EgressRule{Host: fmt.Sprint("h", i), Credential: &Credential{SecretID: fmt.Sprint(i % secrets), Header: "X"}}
		}
		if got := faultyPaths(PolicyUpdate{Egress: &rules}.Validate()); got != want {
			t.Errorf("%d secrets: got faults at %q", secrets, got)
		}
	}
}

func TestResolutionsAndWaiversAreChecked(t *testing.T) {
	for i, c := range []struct {
		request interface{ Validate() error }
		want    string
	}{
		{ActionResolve{Happened: true, Response: &Response{Status: 201}}, ""},
		{ActionResolve{Response: &Response{Status: 500, Header: map[string][]string{"A": {"\n"}}}}, `response response.status response.header["A"]`},
		{WaiverCreate{All: true}, ""},
		{WaiverCreate{}, "action_id"},
		{WaiverCreate{ActionID: "junk"}, "action_id"},
	} {
		if got := faultyPaths(c.request.Validate()); got != c.want {
			t.Errorf("case %d: got faults at %q, want %q", i, got, c.want)
		}
	}
}

package terraform

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestPolicyCarriesEveryAttributeAndIgnoresSpelling(t *testing.T) {
	h := shared(t)
	const address = "cairn_policy.p"
	upstream := httptest.NewTLSServer(nil)
	upstream.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw}))
	secret := testhost.Must(h.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: "key"}))(t).ID
	policy := func(host, window string) string {
		return config(h, `
resource "cairn_policy" "p" {
  name = "full"
  egress = {
    pay = {
      host = %q, ports = [443, 80], mode = "ledger", connect_to = "127.0.0.1:9", ca_cert = %q
      credential = { secret_id = %[3]q, header = "Authorization", prefix = "Bearer ", env = "PAY_KEY", allow_plaintext = true }
      presets = ["stripe"], other_writes = "allow", lane = "money", on_divergence = "agent", no_effect_statuses = [503]
      routes = [{ method = "POST", path = "/c/{id}", treat_as = "write", key = ["path.id"], key_window = %[4]q, ignore = ["body.at"] }]
      upstream_idempotency = { header = "Idempotency-Key", window = %[4]q }
    }
    git = { host = "git.example.com", credential = { secret_id = %[3]q, type = "static", username = "bot" } }
    mail = { host = "smtp.example.com", protocol = "smtp", recipients = ["*@example.com", "ann@example.org"], credential = { secret_id = %[3]q, username = "bot" } }
    db = { host = "db.example.com", ports = [5432], mode = "guarded" }
    chat = { host = "chat.example.com", protocol = "http", websockets = "guarded", no_effect_body = { ok = false, "error.code" = 7 }, record_requests = false }
    queue = {
      host = "sqs.example.com", presets = ["aws"], record_requests = true, routes = [{ path = "/", operation = "PurgeQueue", treat_as = "deny" }]
      credential = { type = "aws_sigv4", secret_id = %[3]q, access_key_id = "AKIDEXAMPLE", region = "eu-west-1", service = "sqs" }
    }
    graph = {
      host = "graph.example.com"
      credential = {
        type = "oauth2", secret_id = %[3]q, token_url = "https://login.example.com/token", client_id = "agent"
        grant_type = "client_credentials", scopes = ["write", "read"], token_params = { audience = "graph" }
      }
    }
    app = {
      host = "code.example.com"
      credential = {
        type = "github_app", secret_id = %[3]q, app_id = 12, installation_id = "34", api_url = "https://code.example.com/api/v3"
        repositories = ["website"], permissions = { contents = "write" }
      }
    }
  }
}`, host, ca, secret, window)
	}
	stored := func(want map[string]api.EgressRule) resource.TestCheckFunc {
		return func(*terraform.State) error {
			if got := testhost.Must(h.Client.Policies.Get(t.Context(), "full"))(t).Egress; !reflect.DeepEqual(got, want) {
				return fmt.Errorf("hostd holds %+v, want %+v", got, want)
			}
			return nil
		}
	}
	full := stored(map[string]api.EgressRule{
		"pay": {
			Host: "pay.example.com", Ports: []int{443, 80}, Mode: "ledger", ConnectTo: "127.0.0.1:9", CACert: ca,
			Credential: &api.Credential{SecretID: secret, Header: "Authorization", Prefix: "Bearer ", Env: "PAY_KEY", AllowPlaintext: true},
			Presets:    []string{"stripe"}, OtherWrites: "allow", Lane: "money", OnDivergence: "agent", NoEffectStatuses: []int{503},
			Routes:              []api.Route{{Method: "POST", Path: "/c/{id}", TreatAs: "write", Key: []string{"path.id"}, KeyWindow: "1h", Ignore: []string{"body.at"}}},
			UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"},
		},
		"git": {Host: "git.example.com", Credential: &api.Credential{SecretID: secret, Type: "static", Username: "bot"}},
		"mail": {
			Host: "smtp.example.com", Protocol: "smtp", Recipients: []string{"*@example.com", "ann@example.org"},
			Credential: &api.Credential{SecretID: secret, Username: "bot"},
		},
		"db": {Host: "db.example.com", Ports: []int{5432}, Mode: "guarded"},
		"chat": {
			Host: "chat.example.com", Protocol: "http", WebSockets: "guarded",
			NoEffectBody: api.FieldValues{"ok": "false", "error.code": "7"}, RecordRequests: new(false),
		},
		"queue": {
			Host: "sqs.example.com", Presets: []string{"aws"}, RecordRequests: new(true),
			Routes:     []api.Route{{Path: "/", Operation: "PurgeQueue", TreatAs: "deny"}},
			Credential: &api.Credential{Type: "aws_sigv4", SecretID: secret, AccessKeyID: "AKIDEXAMPLE", Region: "eu-west-1", Service: "sqs"},
		},
		"graph": {Host: "graph.example.com", Credential: &api.Credential{
			Type: "oauth2", SecretID: secret, TokenURL: "https://login.example.com/token", ClientID: "agent",
			GrantType: "client_credentials", Scopes: []string{"write", "read"}, TokenParams: map[string]string{"audience": "graph"},
		}},
		"app": {Host: "code.example.com", Credential: &api.Credential{
			Type: "github_app", SecretID: secret, AppID: "12", InstallationID: "34", APIURL: "https://code.example.com/api/v3",
			Repositories: []string{"website"}, Permissions: map[string]string{"contents": "write"},
		}},
	})
	loosen := func() {
		testhost.Must(h.Client.Policies.Update(t.Context(), "full", api.PolicyUpdate{Egress: &map[string]api.EgressRule{"all": {Host: "*"}}}))(t)
	}
	accept(t,
		resource.TestStep{Config: policy("pay.example.com", "1h"), Check: full},
		importsCleanly(address),
		resource.TestStep{Config: policy("PAY.Example.com", "60m"), PlanOnly: true},
		resource.TestStep{PreConfig: loosen, Config: policy("pay.example.com", "1h"), ConfigPlanChecks: plans(actions{address: update}), Check: full},
		resource.TestStep{
			Config: config(h, `resource "cairn_policy" "p" {
  name   = "full"
  egress = { a = { host = "a.example.com", ports = [], routes = [], lane = "" } }
}`),
			Check: stored(map[string]api.EgressRule{"a": {Host: "a.example.com"}}),
		},
		resource.TestStep{Config: config(h, `resource "cairn_policy" "p" { name = "full" }`), Check: stored(nil)},
	)
}

// Terraform turns false into "false" by itself, and other callers do not.
func TestAPITakesPlainJSONValuesInNoEffectBody(t *testing.T) {
	h := shared(t)
	const body = `{"name":"plain-values","egress":{"chat":{"host":"chat.test","no_effect_body":{"ok":false,"code":7,"error":"busy"}}}}`
	resp, err := http.Post(proxy(t, h, func(*http.Response) {})+"/v1/policies", "application/json", strings.NewReader(body))
	must(t, err)
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		t.Fatalf("hostd answered %s: %s", resp.Status, testhost.Must(io.ReadAll(resp.Body))(t))
	}
	got := testhost.Must(h.Client.Policies.Get(t.Context(), "plain-values"))(t).Egress["chat"].NoEffectBody
	if want := (api.FieldValues{"ok": "false", "code": "7", "error": "busy"}); !reflect.DeepEqual(got, want) {
		t.Errorf("hostd holds %v, want %v", got, want)
	}
}

func TestSecretRotatesByVersionAndStaysOutOfState(t *testing.T) {
	h := shared(t)
	const address = "cairn_secret.s"
	with := func(version int, attributes string) string {
		return config(h, "resource \"cairn_secret\" \"s\" {\n name = \"rotated\"\n value_wo_version = %d\n %s\n}", version, attributes)
	}
	at := func(revision string) resource.TestCheckFunc {
		return all(attr(address, "revision", revision), func(state *terraform.State) error {
			if text := fmt.Sprint(state.RootModule().Resources[address].Primary.Attributes); strings.Contains(text, "hunter") {
				return fmt.Errorf("the value is in state: %s", text)
			}
			return nil
		})
	}
	accept(t,
		resource.TestStep{Config: with(1, "value_wo = \"hunter1\"\n expires_at = \"2099-01-01T02:00:00+02:00\""), Check: at("1")},
		importsCleanly(address),
		resource.TestStep{Config: with(1, `expires_at = "2099-01-01T00:00:00Z"`), PlanOnly: true},
		resource.TestStep{Config: with(1, `value_wo = "hunter2"`), ConfigPlanChecks: plans(actions{address: update}), Check: at("1")},
		resource.TestStep{Config: with(2, ""), PlanOnly: true, ExpectError: says("value_wo is required")},
		resource.TestStep{Config: with(2, `value_wo = "hunter2"`), ConfigPlanChecks: plans(actions{address: update}), Check: at("2")},
	)
}

func TestLedgerIsRenamedByItsPrefixAndCanBeProtected(t *testing.T) {
	h := shared(t)
	const address = "cairn_ledger.l"
	with := func(prefix, attributes string) string {
		return config(h, "resource \"cairn_ledger\" \"l\" {\n name_prefix = %q\n %s\n}", prefix, attributes)
	}
	var name string
	accept(t,
		resource.TestStep{Config: with("old-", ""), Check: all(attr(address, "retention", "90d"), remember(address, "name", &name))},
		imports(address, ""),
		resource.TestStep{Config: with("old-", "retention = \"2160h\"\n labels = {}"), ConfigPlanChecks: plans(actions{address: noop})},
		resource.TestStep{Config: with("old-", "retention = \"1d\"\n deletion_protection = true"), Check: resource.TestCheckResourceAttrPtr(address, "name", &name)},
		resource.TestStep{Config: config(h, ""), PlanOnly: true, ExpectError: says("has deletion_protection")},
		resource.TestStep{
			Config: with("new-", ""), ConfigPlanChecks: plans(actions{address: update}),
			Check: resource.TestMatchResourceAttr(address, "name", says("new-")),
		},
	)
}

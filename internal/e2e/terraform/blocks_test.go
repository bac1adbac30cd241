package terraform

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider"
)

func TestEveryNestedArgumentCanBeWrittenAsBlocks(t *testing.T) {
	all := testhost.Must(provider.NewServer("test").GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{}))(t)
	var check func(at string, block *tfprotov6.SchemaBlock)
	check = func(at string, block *tfprotov6.SchemaBlock) {
		var instead []string
		for _, inner := range block.BlockTypes {
			instead = append(instead, "The same as `"+inner.TypeName+"` blocks")
			check(at+"."+inner.TypeName, inner.Block)
		}
		for _, a := range block.Attributes {
			nested := a.NestedType != nil || strings.Contains(a.Type.String(), "Object")
			if nested && (a.Optional || a.Required) && !slices.ContainsFunc(instead, func(text string) bool { return strings.HasPrefix(a.Description, text) }) {
				t.Errorf("Terraform would drop a misspelt key of %s.%s: give it a base.Block", at, a.Name)
			}
		}
	}
	check("provider", all.Provider.Block)
	for name, action := range all.ActionSchemas {
		check(name, action.Schema.Block)
	}
	for _, schemas := range []map[string]*tfprotov6.Schema{all.ResourceSchemas, all.DataSourceSchemas, all.EphemeralResourceSchemas, all.ListResourceSchemas} {
		for name, schema := range schemas {
			check(name, schema.Block)
		}
	}
}

func TestAMistakeInABlockIsNamed(t *testing.T) {
	w := newWorkspace(t, shared(t))
	var text strings.Builder
	var want []string
	add := func(kind, body, message string) {
		fmt.Fprintf(&text, "resource %q \"r%d\" {\n%s\n}\n", "cairn_"+kind, len(want), strings.ReplaceAll(body, ";", "\n"))
		want = append(want, message)
	}
	const rule, image = `rule {; name = "a"; host = "a.test"; `, `image = "builtin"; `
	add("policy", rule+`other_write = "deny"; }`, `"other_write" is not expected`)
	add("policy", rule+`credential { heder = "A" }; }`, `"heder" is not expected`)
	add("policy", rule+`route { treat = "deny" }; }`, `"treat" is not expected`)
	add("policy", rule+`upstream_idempotency { windw = "1h" }; }`, `"windw" is not expected`)
	add("policy", `timeouts { craete = "1h" }`, `"craete" is not expected`)
	add("template", image+`file {; path = "/a"; mod = "0600"; }`, `"mod" is not expected`)
	add("template", image+`ready_when { prot = 80 }`, `"prot" is not expected`)
	add("policy", rule+`route { path = "v1" }; }`, `rule["a"].route[0].path: "v1"`)
	add("policy", rule+`credential { header = "A" }; }`, `rule["a"].credential.secret_id: is required`)
	add("policy", rule+`}; rule {; name = "a"; host = "b.test"; }`, `Two rule blocks have the name "a"`)
	add("policy", rule+`}; egress = { b = { host = "b.test" } }`, "Give rule blocks or egress, not both")
	add("template", image+`ready_when { port = 1 }; ready_when { port = 2 }`, "Too many ready_when blocks")
	add("template", image+`build_timeout = "soon"`, `build_timeout: "soon"`)
	add("policy", `egress = { a = { host = "a.test", other_write = "deny" } }`, "A misspelt key in egress would be ignored")
	add("template", image+`files = { "/a" = { content = "" } }`, "A misspelt key in files would be ignored")
	add("template", image+`ready = { port = 1 }`, "A misspelt key in ready would be ignored")
	w.write("main.tf", text.String())
	out := w.run(1, []string{"validate"})
	for _, message := range want {
		if !says(message).MatchString(out) {
			t.Errorf("nothing says %s in:\n%s", message, out)
		}
	}
}

func TestRuleBlocksMeanWhatEgressDoes(t *testing.T) {
	h := shared(t)
	const address = "cairn_policy.p"
	secret := testhost.Must(h.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: "key"}))(t).ID
	asAttribute := config(h, `
resource "cairn_policy" "p" {
  name = "blocks"
  egress = {
    docs = { host = "docs.test" }
    pay = {
      host = "pay.test", other_writes = "deny", doubt_statuses = [429], no_effect_body = { ok = false }, record_requests = false
      credential = { secret_id = %q, header = "Authorization" }
      routes = [{ path = "/b", key = ["body.id"], key_window = "1h" }, { path = "/a" }]
      upstream_idempotency = { header = "Idempotency-Key", window = "1h" }
    }
  }
}`, secret)
	asBlocks := func(otherWrites, window, secret string) string {
		return config(h, later+`
resource "cairn_policy" "p" {
  name = "blocks"
  rule {
    name           = "pay"
    host           = "pay.test"
    other_writes   = %q
    doubt_statuses = [429]

    no_effect_body  = { ok = false }
    record_requests = false
    credential {
      secret_id = %[3]q
      header    = "Authorization"
    }
    route {
      path       = "/b"
      key        = ["body.id"]
      key_window = %[2]q
    }
    route { path = "/a" }
    upstream_idempotency {
      header = "Idempotency-Key"
      window = %[2]q
    }
  }
  dynamic "rule" {
    for_each = terraform_data.later.id == "" ? [] : ["docs"]
    content {
      name = rule.value
      host = "${rule.value}.test"
    }
  }
}`, otherWrites, window, secret)
	}
	stored := func(otherWrites string) resource.TestCheckFunc {
		return holds("whether hostd has the rules", true, func() bool {
			return reflect.DeepEqual(testhost.Must(h.Client.Policies.Get(t.Context(), "blocks"))(t).Egress, map[string]api.EgressRule{
				"docs": {Host: "docs.test"},
				"pay": {
					Host: "pay.test", OtherWrites: otherWrites, DoubtStatuses: []int{429},
					NoEffectBody: api.FieldValues{"ok": "false"}, RecordRequests: new(false),
					Credential:          &api.Credential{SecretID: secret, Header: "Authorization"},
					Routes:              []api.Route{{Path: "/b", Key: []string{"body.id"}, KeyWindow: "1h"}, {Path: "/a"}},
					UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"},
				},
			})
		})
	}
	loosen := func() {
		testhost.Must(h.Client.Policies.Update(t.Context(), "blocks", api.PolicyUpdate{Egress: &map[string]api.EgressRule{"all": {Host: "*"}}}))(t)
	}
	accept(t,
		resource.TestStep{Config: asBlocks("deny", "1h", secret), Check: stored("deny")},
		importsCleanly(address),
		resource.TestStep{Config: asBlocks("deny", "60m", secret), PlanOnly: true},
		resource.TestStep{Config: asBlocks("deny", "1h", "key"), PlanOnly: true, ExpectError: says(`rule["pay"].credential.secret_id: "key" is not an ID`)},
		resource.TestStep{PreConfig: loosen, Config: asBlocks("deny", "1h", secret), ConfigPlanChecks: plans(actions{address: update}), Check: stored("deny")},
		resource.TestStep{Config: later + asAttribute, Check: stored("deny")},
		resource.TestStep{Config: asBlocks("allow", "1h", secret), Check: stored("allow")},
		resource.TestStep{Config: config(h, `resource "cairn_policy" "p" { name = "blocks" }`), Check: holds("the number of rules", 0, func() int {
			return len(testhost.Must(h.Client.Policies.Get(t.Context(), "blocks"))(t).Egress)
		})},
	)
}

func TestATemplateIsReplacedForWhatItsBlocksSayAndNotForItsForm(t *testing.T) {
	w := newWorkspace(t, shared(t))
	w.write("first", "one")
	template := func(body string, args ...any) {
		w.configure("resource \"cairn_template\" \"t\" {\n name = \"in-blocks\"\n image = \"builtin\"\n memory_mib = 128\n"+body+"\n}", args...)
	}
	const private = `"not-for-a-plan"`
	const hidden = "sensitive(" + private + ")"
	asBlocks := func(content, timeout string) {
		template(`
  build_timeout = "3h"
  file {
    path   = "/source"
    source = "moved"
  }
  file {
    path    = "/note"
    content = %s
  }
  ready_when {
    command = ["grep", "one", "/source"]
    timeout = %q
  }`, content, timeout)
	}
	asAttributes := func(source string) {
		template(`
  files = { "/source" = { source = %q }, "/note" = { content = %s } }
  ready = { command = ["grep", "one", "/source"], timeout = "60m" }`, source, hidden)
	}
	hides := func(out string) {
		t.Helper()
		if strings.Contains(out, private) {
			t.Errorf("a sensitive value is shown:\n%s", out)
		}
	}
	const inPlace = "0 added, 1 changed, 0 destroyed"
	asAttributes("first")
	w.run(0, apply())
	must(t, os.Rename(w.path("first"), w.path("moved")))
	asBlocks(hidden, "1h")
	hides(w.run(0, apply(), inPlace))
	w.planIsEmpty()
	asBlocks(hidden, "2h")
	hides(w.run(0, []string{"plan"}, "must be replaced"))

	asBlocks(private, "1h")
	w.run(0, []string{"state", "rm", "cairn_template.t"})
	w.run(0, []string{"import", "cairn_template.t", "in-blocks"})
	w.planIsEmpty()
	w.write("moved", "one more")
	w.run(0, apply(), "1 added, 0 changed, 1 destroyed")
	asAttributes("./moved")
	w.run(0, apply(), inPlace)
}

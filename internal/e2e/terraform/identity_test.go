package terraform

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider"
)

func TestEveryResourceHasAnIdentityAndEveryNamedOneAList(t *testing.T) {
	server := provider.NewServer("test")
	schemas := testhost.Must(server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{}))(t)
	identities := testhost.Must(server.GetResourceIdentitySchemas(t.Context(), &tfprotov6.GetResourceIdentitySchemasRequest{}))(t)
	for _, d := range append(schemas.Diagnostics, identities.Diagnostics...) {
		t.Errorf("%s: %s", d.Summary, d.Detail)
	}
	for name, schema := range schemas.ResourceSchemas {
		if identities.IdentitySchemas[name] == nil {
			t.Errorf("%s has no identity", name)
		}
		for _, a := range schema.Block.Attributes {
			if a.Name == "name" && schemas.ListResourceSchemas[name] == nil {
				t.Errorf("%s cannot be listed", name)
			}
		}
	}
}

// editOnlyInstance shows the state's one object to edit, and stores the result.
func (w *workspace) editOnlyInstance(edit func(instance map[string]any)) {
	var state map[string]any
	must(w.t, json.Unmarshal([]byte(w.read("terraform.tfstate")), &state))
	edit(state["resources"].([]any)[0].(map[string]any)["instances"].([]any)[0].(map[string]any))
	w.write("terraform.tfstate", string(testhost.Must(json.Marshal(state))(w.t)))
}

func TestIdentityFollowsTheObjectThroughItsLife(t *testing.T) {
	h := shared(t)
	w := newWorkspace(t, h).newest()
	identifies := func(name string) {
		t.Helper()
		want := testhost.Must(h.Client.Policies.Get(t.Context(), name))(t).ID
		w.editOnlyInstance(func(instance map[string]any) {
			if identity, _ := instance["identity"].(map[string]any); identity["id"] != want {
				t.Fatalf("the identity is %v, want the ID %s", instance["identity"], want)
			}
		})
	}
	forgetIdentity := func() { w.editOnlyInstance(func(instance map[string]any) { delete(instance, "identity") }) }
	const policy = "resource \"cairn_policy\" %q { name = %q }\n"
	id := testhost.Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{Naming: api.Naming{Name: "identified"}}))(t).ID

	w.configure(policy+"import {\n to = cairn_policy.a\n identity = { id = %q }\n}", "a", "identified", id)
	w.run(0, apply(), "1 imported, 0 added, 0 changed")
	identifies("identified")

	// As Terraform 1.11 or release 0.1.0 leaves it.
	forgetIdentity()
	w.planIsEmpty()
	w.configure(policy+"moved {\n from = cairn_policy.a\n to = cairn_policy.b\n}", "b", "identified-again")
	w.run(0, apply("-refresh=false"), "0 added, 1 changed")
	identifies("identified-again")

	w.run(0, apply("-replace=cairn_policy.b"), "1 added, 0 changed, 1 destroyed")
	identifies("identified-again")

	forgetIdentity()
	must(t, h.Client.Policies.Delete(t.Context(), "identified-again"))
	w.run(0, apply(), "1 added, 0 changed, 0 destroyed")
	identifies("identified-again")

	w.run(0, []string{"state", "rm", "cairn_policy.b"})
	w.run(0, []string{"import", "cairn_policy.b", "identified-again"})
	identifies("identified-again")
}

// This runs on whichever program the suite does. Before 1.14, the provider has no say in what is written.
func TestAPlanGeneratesConfigurationThatImportsWithNoChange(t *testing.T) {
	h := shared(t)
	w := newWorkspace(t, h)
	policy := testhost.Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{
		Naming: api.Naming{NamePrefix: "generated-"},
		Egress: map[string]api.EgressRule{"pay": {Host: "pay.test", Routes: []api.Route{{Path: "/", Provisional: &api.Provisional{Body: `{"b": 1, "a": 2}`}}}}},
	}))(t)
	s := h.Session(t, api.SessionCreate{Naming: api.Naming{NamePrefix: "generated-"}, TemplateID: small(t, h).ID, PolicyID: &policy.ID, DesiredState: api.DesiredSuspended})
	testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{MetaUpdate: api.MetaUpdate{Name: new("renamed-by-hand")}}))(t)
	blocks := "provider \"cairn\" {}\n"
	for kind, id := range map[string]string{"policy": policy.ID, "session": s.ID, "checkpoint": h.Checkpoint(t, s).ID, "template": s.TemplateID} {
		blocks += fmt.Sprintf("import {\n provider = cairn\n to = cairn_%s.x\n id = %q\n}\n", kind, id)
	}
	w.write("main.tf", blocks)
	w.run(0, []string{"plan", "-generate-config-out=generated.tf"})
	w.write("main.tf", strings.ReplaceAll(blocks, " provider = cairn\n", ""))
	w.importsAll(4)
}

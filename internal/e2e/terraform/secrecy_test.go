package terraform

import (
	"archive/zip"
	"io/fs"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestNoSecretOrTokenReachesStateAPlanOrALog(t *testing.T) {
	h := shared(t)
	s, other := dormant(t, h), dormant(t, h)
	const value = "sk-never-written-down"
	writer := testhost.Must(h.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleWrite}))(t).Secret
	w := newWorkspace(t, h)
	w.env = append(w.env, "TF_VAR_key="+value, client.EnvToken+"="+writer, "TF_LOG=trace", "TF_LOG_PATH="+w.path("log"))
	w.configure(`
variable "key" {
  type      = string
  ephemeral = true
}
resource "cairn_secret" "s" {
  name     = "unwritten"
  value_wo = var.key
}
ephemeral "cairn_token" "brief" { session_id = %[1]q }
ephemeral "cairn_token" "kept" {
  session_id      = %[1]q
  ttl             = "20m"
  revoke_on_close = false
}
provider "cairn" {
  alias = "guest"
  token = ephemeral.cairn_token.brief.token
}
data "cairn_session" "s" {
  provider = cairn.guest
  id       = %[1]q
}
resource "terraform_data" "hand_over" {
  provisioner "local-exec" {
    command     = "printf %%s \"$BRIEF\" > brief; printf %%s \"$KEPT\" > kept"
    environment = { BRIEF = ephemeral.cairn_token.brief.token, KEPT = ephemeral.cairn_token.kept.token }
  }
}`, s.ID)
	written := map[string]string{"the plan's output": w.run(0, []string{"plan", "-out=plan"}), "the apply's output": w.run(0, apply("plan"))}
	written["the state"], written["the log"] = w.read("terraform.tfstate"), w.read("log")
	plan := testhost.Must(zip.OpenReader(w.path("plan")))(t)
	defer plan.Close()
	for _, file := range plan.File {
		written["the plan"] += string(testhost.Must(fs.ReadFile(plan, file.Name))(t))
	}
	for place, want := range map[string]string{"the state": "unwritten", "the plan": "unwritten", "the log": "/v1/secrets"} {
		if !strings.Contains(written[place], want) {
			t.Errorf("%s lacks %q, so searching it proves nothing", place, want)
		}
	}
	for place, text := range written {
		for _, secret := range []string{value, writer, w.read("brief"), w.read("kept")} {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", place, secret)
			}
		}
	}

	get := func(token string, s *api.Session) error {
		_, err := testhost.Must(client.New(client.Config{Endpoint: h.Endpoint, Token: w.read(token)}))(t).Sessions.Get(t.Context(), s.ID)
		return err
	}
	must(t, get("kept", s))
	if err := get("kept", other); !api.HasCode(err, api.CodeForbidden) {
		t.Errorf("in another session, the token got %v", err)
	}
	if err := get("brief", s); !api.HasCode(err, api.CodeUnauthenticated) {
		t.Errorf("after the run, the token got %v", err)
	}
}

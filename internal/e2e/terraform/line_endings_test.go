package terraform

import (
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const heredocs = `
resource "cairn_policy" "p" {
  rule {
    name    = "a"
    host    = "a.test"
    ca_cert = <<EOT
CERTIFICATE
EOT
  }
}
resource "cairn_secret" "s" {
  value_wo = file("key.txt")
}
locals {
  text = <<-EOT
    one

    two
  EOT
  scripts = { for name in ["setup", "start", "ready", "restore", "exec"] : name => <<-EOT
    mkdir -p /a
    cd /a
    printf %s "$TEXT" > ${name}
  EOT
  }
}
resource "cairn_template" "t" {
  image      = "builtin"
  memory_mib = 128
  env        = { TEXT = local.text }
  setup      = [local.scripts.setup]
  start      = ["sh", "-c", "${local.scripts.start} exec sleep 1000"]
  on_restore = ["sh", "-c", local.scripts.restore]
  ready_when {
    command = ["sh", "-c", "${local.scripts.ready} test -s start"]
  }
  file {
    path    = "/a/file"
    content = "kept\r\n"
  }
}
resource "cairn_session" "s" {
  name           = "line-endings"
  template_id    = cairn_template.t.id
  guest_metadata = { text = local.text }
  on_destroy     = "purge"
}
resource "cairn_exec" "e" {
  session_id = cairn_session.s.id
  command    = ["sh", "-c", local.scripts.exec]
  env        = { TEXT = local.text }
  triggers   = { text = local.text }
}
`

func TestAConfigurationSavedWithCRLFRunsAndPlansTheSame(t *testing.T) {
	h := shared(t)
	w := newWorkspace(t, h)
	upstream := httptest.NewTLSServer(nil)
	upstream.Close()
	withLF := strings.Replace(heredocs, "CERTIFICATE\n", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})), 1)
	w.write("key.txt", "\ufeffkey\r\n\r\n")
	w.write("main.tf", strings.ReplaceAll(withLF, "\n", "\r\n"))
	w.run(0, apply())
	s := testhost.Must(h.Client.Sessions.Get(t.Context(), "line-endings"))(t)
	want := "kept\r\n" + strings.Repeat("one\n\ntwo\n", 5) + "end"
	if got := h.Sh(t, s, "cd /a; cat file setup start ready restore exec; echo end"); got != want {
		t.Errorf("the guest has %q, want %q", got, want)
	}
	w.planIsEmpty()

	w.write("main.tf", withLF)
	w.planIsEmpty()
	w.write("main.tf", strings.Replace(withLF, `kept\r\n`, `kept\n`, 1))
	w.planShows("cairn_template.t must be replaced")
	w.run(0, []string{"destroy", "-auto-approve"})
}

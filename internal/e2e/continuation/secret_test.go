package continuation

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// The decoy is an ordinary variable, used so that it reaches every place that
// is searched for the key. The guest keeps its environment and every answer.
const secretConfig = `
terraform {
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "key" { ephemeral = true }
variable "decoy" {}
variable "agent" {}
variable "connect_to" {}
variable "mail_server" {}
variable "ca_cert" {}

resource "cairn_secret" "pay" {
  name             = "pay"
  value_wo         = var.key
  value_wo_version = 1
}

resource "cairn_policy" "agent" {
  name = "agent"
  egress = {
    pay = {
      host                 = "pay.example.com"
      connect_to           = var.connect_to
      ca_cert              = var.ca_cert
      credential           = { secret_id = cairn_secret.pay.id, header = "Authorization", prefix = "Bearer ", env = "PAY_KEY" }
      routes               = [{ path = "/read/", treat_as = "read" }, { path = "/write/" }]
      upstream_idempotency = { header = "Idempotency-Key", window = "1h" }
    }
    mail = {
      host       = "pay.example.com"
      protocol   = "smtp"
      connect_to = var.mail_server
      ca_cert    = var.ca_cert
      credential = { secret_id = cairn_secret.pay.id, username = "agent@example.com", env = "SMTP_PASSWORD" }
    }
  }
}

resource "cairn_template" "agent" {
  name       = "agent"
  image      = "builtin"
  memory_mib = 256
  disk_mib   = 128
  files      = { "/bin/agent" = { source = var.agent, mode = "0755" } }
}

resource "cairn_session" "agent" {
  name        = "agent"
  template_id = cairn_template.agent.id
  policy_id   = cairn_policy.agent.id
}

resource "cairn_exec" "call" {
  session_id     = cairn_session.agent.id
  capture_output = true
  env            = { DECOY = var.decoy }
  command = ["sh", "-ec", <<-EOT
    for kind in read write; do
      agent post -H "Authorization: Bearer $PAY_KEY" "https://pay.example.com/$kind/$DECOY" {}
    done >/answers
    agent mail pay.example.com:587 "$DECOY" >>/answers
    env >/environment
    cat /answers /environment /run/cairn/identity.json | tee /dev/shm/all
    sync
  EOT
  ]
}

resource "cairn_checkpoint" "after" {
  name       = "after"
  session_id = cairn_session.agent.id
  triggers   = { call = cairn_exec.call.id }
}
`

func TestKeyIsSentUpstreamAndKeptNowhereElse(t *testing.T) {
	t.Parallel()
	h := testhost.Start(t)
	w := &world{upstream: newUpstream(t, payHost), t: t, h: h}
	key, decoy := "sk_"+rand.Text(), "dk_"+rand.Text()
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+key {
			w.act()
		}
		out.Header().Set("X-Key-Used", key)
		fmt.Fprintf(out, "you sent %s to %s", r.Header.Get("Authorization"), r.URL.Path)
	})
	search := func(place string, sources ...io.Reader) {
		t.Helper()
		found := findSpellings(t, io.MultiReader(sources...), key, decoy)
		if found[key] {
			t.Errorf("the key is in %s", place)
		}
		if !found[decoy] {
			t.Errorf("the decoy is not in %s, so the search shows nothing", place)
		}
	}

	dir := t.TempDir()
	terraform := terraformIn(t, dir, secretConfig,
		"CAIRN_ENDPOINT="+h.Endpoint, "TF_VAR_key="+key, "TF_VAR_decoy="+decoy, "TF_VAR_agent="+testhost.Bin("test-agent"),
		"TF_VAR_connect_to="+w.rule.ConnectTo, "TF_VAR_mail_server="+w.serveMail(key), "TF_VAR_ca_cert="+w.rule.CACert,
		"TF_LOG=trace", "TF_LOG_PATH="+filepath.Join(dir, "trace.log"))
	printed := terraform("plan", "-out=plan") + terraform("apply", "plan")
	w.had(3)
	plan := testhost.Must(zip.OpenReader(filepath.Join(dir, "plan")))(t)
	defer plan.Close()
	search("Terraform's plan", filesOf(t, plan, ".")...)
	search("Terraform's state", filesOf(t, os.DirFS(dir), "terraform.tfstate")...)
	search("Terraform's output and trace", append(filesOf(t, os.DirFS(dir), "trace.log"), strings.NewReader(printed))...)

	s := testhost.Must(h.Client.Sessions.Get(t.Context(), "agent"))(t)
	inGuest := h.Sh(t, s, "cat /dev/shm/all; env; cat /proc/[0-9]*/environ /proc/cmdline 2>/dev/null; true")
	w.mentions(inGuest, "PAY_KEY=cairn-placeholder", "200 you sent Bearer "+strings.Repeat("*", len(key))+" to /write/")
	w.mentions(inGuest, "SMTP_PASSWORD=cairn-placeholder", "queued with "+strings.Repeat("*", len(key)))
	search("the guest", strings.NewReader(inGuest))

	egress := filesOf(t, os.DirFS(h.DataDir), "egress")
	if err := h.Client.Sessions.Purge(t.Context(), s.ID); err != nil {
		t.Fatal(err)
	}
	if err := h.Shutdown(); err != nil {
		t.Fatal(err)
	}
	search("hostd's logs", append(egress, filesOf(t, os.DirFS(filepath.Dir(h.DataDir)), "hostd.log", filepath.Base(h.DataDir)+"/pager.log")...)...)
	search("etcd's files", filesOf(t, os.DirFS(h.DataDir), "etcd")...)

	member := testhost.Must(etcd.Start(t.Context(), filepath.Join(h.DataDir, "etcd")))(t)
	defer member.Close()
	images := testhost.Must(catalog.New(member.Client).Checkpoints.Get(t.Context(), "default", "after"))(t).Snapshot.Images
	chunks := testhost.Must(store.Open(filepath.Join(h.DataDir, "store"), filepath.Join(h.DataDir, "cluster.key")))(t)
	defer chunks.Close()
	search("the checkpoint's memory and devices", chunks.Reader(t.Context(), images.Memory), chunks.Reader(t.Context(), images.State))
	search("the checkpoint's disk", chunks.Reader(t.Context(), images.Disk))
}

// terraformIn returns a way to run the real Terraform, with the built provider.
func terraformIn(t *testing.T, dir, config string, env ...string) func(args ...string) string {
	settings := fmt.Sprintf("provider_installation {\n dev_overrides { \"cairn-runtime/cairn\" = %q }\n}\n", testhost.Bin(""))
	for name, text := range map[string]string{"main.tf": config, "settings.tfrc": settings} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env = append(env, "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "settings.tfrc"), "CHECKPOINT_DISABLE=1")
	return func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "terraform", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("terraform %q: %v\n%s", args, err, out)
		}
		return string(out)
	}
}

// filesOf opens every file at or below the roots.
func filesOf(t *testing.T, files fs.FS, roots ...string) (opened []io.Reader) {
	t.Helper()
	for _, root := range roots {
		err := fs.WalkDir(files, root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				file := testhost.Must(files.Open(path))(t)
				t.Cleanup(func() { file.Close() })
				opened = append(opened, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return opened
}

// findSpellings reports which texts occur in r: as they are, in hexadecimal, or
// within base64, as JSON keeps bytes.
func findSpellings(t *testing.T, r io.Reader, texts ...string) map[string]bool {
	t.Helper()
	const overlap = 256
	found := map[string]bool{}
	for window := make([]byte, overlap+4<<20); ; copy(window, window[len(window)-overlap:]) {
		n, err := io.ReadFull(r, window[overlap:])
		for _, text := range texts {
			spellings := []string{text, hex.EncodeToString([]byte(text))}
			for skip := range 3 {
				spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(text[skip:skip+24])))
			}
			for _, spelling := range spellings {
				found[text] = found[text] || bytes.Contains(window[:overlap+n], []byte(spelling))
			}
		}
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			return found
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

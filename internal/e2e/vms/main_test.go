package vms

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.Main(m) }

// heldMiB is how much data the usual workload holds in memory.
const heldMiB = 16

// workload returns the shared hostd, and a template that runs the test workload.
func workload(t *testing.T) (*testhost.Host, *api.Template) {
	t.Helper()
	h := testhost.Shared(t)
	spec := h.WorkloadSpec(t, 256, heldMiB)
	spec.Env = map[string]string{"GREETING": "from the template"}
	spec.Files["/opt/a dir/naïve $(file)"] = api.File{Content: new("placed\n"), Mode: "0640"}
	spec.Setup = []string{`echo "$GREETING" > /set-up`}
	spec.OnRestore = []string{"sh", "-c", "cat /run/cairn/identity.json > /dev/shm/seen-by-hook"}
	return h, h.Template(t, "workload", spec)
}

// session starts the usual workload, with no policy.
func session(t *testing.T) (*testhost.Host, *api.Session) {
	t.Helper()
	h, template := workload(t)
	return h, h.Session(t, api.SessionCreate{TemplateID: template.ID})
}

// ask is a script that prints the workload's answer.
func ask(path string) string { return "wget -qO- 'http://127.0.0.1:8080" + path + "'" }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func refused(t *testing.T, err error, code api.Code, parts ...string) {
	t.Helper()
	if !api.HasCode(err, code) {
		t.Fatalf("got %v, want an error with the code %s", err, code)
	}
	contains(t, err.Error(), parts...)
}

package builds

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.Main(m) }

func shared(t *testing.T) *testhost.Host {
	t.Parallel()
	return testhost.Shared(t)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	text, _ := got.(string)
	if err, ok := got.(error); ok {
		text = err.Error()
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in: %v", part, got)
		}
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// cairn runs the CLI with a Docker configuration, and credential helpers, from docker alone.
func cairn(t *testing.T, h *testhost.Host, docker string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testhost.Bin("cairn"), args...)
	cmd.Env = []string{"CAIRN_ENDPOINT=" + h.Endpoint, "DOCKER_CONFIG=" + docker, "HOME=" + docker, "PATH=" + docker}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// run runs a command that must succeed, with no shell.
func run(t *testing.T, h *testhost.Host, s *api.Session, create api.CommandCreate) string {
	t.Helper()
	var out bytes.Buffer
	if code, err := h.Client.Run(t.Context(), s.ID, create, client.Stdio{Out: &out, Err: &out}); err != nil || code != 0 {
		t.Fatalf("%q: exit code %d, %v\n%s", create.Command, code, err, &out)
	}
	return strings.TrimSpace(out.String())
}

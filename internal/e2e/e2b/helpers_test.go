package e2b

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// site is a hostd that serves the E2B-compatible API, and has the builtin image as "base".
type site struct {
	*testhost.Host
	address, token string
}

func newSite(t testing.TB, flags ...string) site {
	t.Helper()
	s := site{address: testhost.FreeAddress()}
	s.Host = testhost.StartWith(t, testhost.Builtin, append(flags, "--e2b-listen", s.address)...)
	testhost.Must(s.Client.Templates.Update(t.Context(), s.Builtin(t).ID, api.TemplateUpdate{MetaUpdate: api.MetaUpdate{Name: new("base")}}))(t)
	s.token = s.newToken(t, api.RoleWrite)
	return s
}

func (s site) newToken(t testing.TB, role api.Role) string {
	t.Helper()
	return testhost.Must(s.Client.CreateToken(t.Context(), api.TokenCreate{Role: role}))(t).Secret
}

// command gives a program nothing of this one's environment, so that no proxy or other key can apply.
func (s site) command(t testing.TB, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 10*testhost.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "E2B_DOMAIN=localhost", "E2B_API_URL=http://" + s.address, "E2B_SANDBOX_URL=http://" + s.address,
		"E2B_API_KEY=" + s.token, "E2B_VALIDATE_API_KEY=false",
	}
	return cmd
}

func (s site) python(t testing.TB, script string) *exec.Cmd {
	t.Helper()
	return s.command(t, testhost.Python(t, "testdata/requirements.txt"), "-B", script)
}

// node runs a copy of a script, beside the modules that it imports.
func (s site) node(t testing.TB, script string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	copied := filepath.Join(dir, filepath.Base(script))
	check(t, os.Symlink(testhost.NodeModules(t, "testdata"), filepath.Join(dir, "node_modules")))
	check(t, os.WriteFile(copied, testhost.Must(os.ReadFile(script))(t), 0o600))
	return s.command(t, "node", copied)
}

func run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v\n%s%s", err, &out, &errOut)
	}
	return out.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

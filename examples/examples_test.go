// Package examples tests the modules, and the examples that use them, with the
// real Terraform against the real hostd.
package examples

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.Main(m) }

// workspace is Terraform in a copy of the examples.
type workspace struct {
	dir string
	env []string
}

func newWorkspace(t *testing.T, h *testhost.Host, example string, env ...string) workspace {
	t.Helper()
	root := t.TempDir()
	plugins := filepath.Join(root, "mirror/registry.terraform.io/cairn-runtime/cairn/0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(root, "mirror"))
	if err := errors.Join(
		os.CopyFS(filepath.Join(root, "modules"), os.DirFS("modules")),
		os.MkdirAll(plugins, 0o755),
		os.Symlink(testhost.Bin("terraform-provider-cairn"), filepath.Join(plugins, "terraform-provider-cairn")),
		os.WriteFile(filepath.Join(root, "terraform.rc"), []byte(config), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(example, "modules") {
		if err := os.CopyFS(filepath.Join(root, example), os.DirFS(example)); err != nil {
			t.Fatal(err)
		}
	}
	w := workspace{dir: filepath.Join(root, example), env: append(env,
		"TF_CLI_CONFIG_FILE="+filepath.Join(root, "terraform.rc"), "TF_CLI_ARGS=-no-color", "TF_INPUT=0", "CAIRN_ENDPOINT="+h.Endpoint)}
	w.run(t, 0, "init")
	return w
}

// run returns Terraform's output, with its wrapped lines joined.
func (w workspace) run(t *testing.T, exitCode int, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "terraform", args...)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), w.env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != exitCode {
		t.Fatalf("terraform %s: %v, want exit code %d\n%s", args[0], err, exitCode, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func TestEachModulePassesItsTerraformTest(t *testing.T) {
	h := testhost.Shared(t)
	for _, module := range testhost.Must(filepath.Glob("modules/*"))(t) {
		name := filepath.Base(module)
		t.Run(name, func(t *testing.T) {
			out := newWorkspace(t, h, module, "CAIRN_PROJECT="+name).run(t, 0, "test")
			if !strings.Contains(out, "passed, 0 failed") || strings.Contains(out, " 0 passed") {
				t.Errorf("no test passed: %s", out)
			}
		})
	}
}

func TestAMisspeltKeyInAModulesInputIsNamed(t *testing.T) {
	w := newWorkspace(t, testhost.Shared(t), "modules/agent-environment")
	plan := func(secrets, egress string) string {
		return w.run(t, 1, "plan", "-var=name=a", "-var=template_id=tpl_aaaaaaaaaaaaaaaaaaaa", "-var=secrets="+secrets, "-var=egress="+egress)
	}
	out := plan(`{pay={expire_at="2030-01-01T00:00:00Z"}}`, "{}") + plan("{}", `{
		a = { host = "a.test", other_write = "deny", routes = [{ path = "/" }, { path = "/b", treat = "deny" }] }
		b = { host = "b.test", credential = null, routes = null, upstream_idempotency = { windw = "1h" } }
	}`)
	for _, key := range []string{"not expire_at", "a.other_write", "a.routes.treat", "b.upstream_idempotency.windw"} {
		if !strings.Contains(out, key) {
			t.Errorf("want %q in: %s", key, out)
		}
	}
}

func TestThreeTeamsGetTheirOwnEgressAndCredentials(t *testing.T) {
	h := testhost.Shared(t)
	w := newWorkspace(t, h, "teams")
	w.run(t, 0, "apply", "-auto-approve", "-var", `keys={pay="key-1",mail="key-2",model="key-3",git="key-4"}`)
	w.run(t, 0, "plan", "-detailed-exitcode")
	if state := w.run(t, 0, "state", "pull"); strings.Contains(state, "key-") {
		t.Error("a key is in the state")
	}
	var sessions map[string]string
	if err := json.Unmarshal([]byte(w.run(t, 0, "output", "-json", "sessions")), &sessions); err != nil {
		t.Fatal(err)
	}
	for team, want := range map[string]struct {
		rule    string
		secrets int
	}{"billing": {"pay", 1}, "support": {"mail", 1}, "research": {"model", 2}} {
		c := testhost.Must(client.New(client.Config{Endpoint: h.Endpoint, Project: team}))(t)
		s := testhost.Must(c.Sessions.Get(t.Context(), sessions[team]))(t)
		rule := testhost.Must(c.Policies.Get(t.Context(), s.PolicyID))(t).Egress[want.rule]
		if secrets := testhost.Must(c.Secrets.List(t.Context()))(t); s.State != api.SessionRunning || rule.Credential == nil || len(secrets) != want.secrets {
			t.Errorf("%s has a %s session, the rule %+v and %d secrets", team, s.State, rule, len(secrets))
		}
	}
	w.run(t, 0, "destroy", "-auto-approve")
}

func TestNightlyDriftFailsOnDoubtAndOnDamage(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer upstream.Close()
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"pay": {Host: "pay.test", ConnectTo: upstream.Listener.Addr().String()},
	})})
	packs := func() []string { return testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store/packs/*")))(t) }
	before := strings.Join(packs(), "\n")
	c := h.Checkpoint(t, s)
	reader := testhost.Must(h.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleReadOnly}))(t)
	w := newWorkspace(t, h, "nightly-drift", "CAIRN_TOKEN="+reader.Secret)
	expect := func(out, want string) {
		t.Helper()
		if !strings.Contains(out, want) {
			t.Errorf("want %q in: %s", want, out)
		}
	}
	expect(w.run(t, 0, "plan"), c.Name)

	h.Try(t, s, "wget -O- --post-data=x http://pay.test/charges")
	doubt := testhost.Must(h.Client.Actions(t.Context(), api.ActionFilter{State: api.ActionInDoubt}))(t)[0]
	expect(w.run(t, 1, "plan"), "action "+doubt.ID+" is in doubt")
	testhost.Must(h.Client.ResolveAction(t.Context(), doubt.ID, api.ActionResolve{}))(t)

	for _, pack := range packs() {
		if !strings.Contains(before, pack) {
			data := testhost.Must(os.ReadFile(pack))(t)
			data[len(data)/3] ^= 1
			if err := os.WriteFile(pack, data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	out := w.run(t, 1, "plan")
	expect(out, "checkpoint "+c.Name+" is corrupt")
	if strings.Contains(out, doubt.ID) {
		t.Errorf("a resolved doubt is still reported: %s", out)
	}
}

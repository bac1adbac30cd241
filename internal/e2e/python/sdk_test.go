package python

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// start returns a host that has the guide's template, "base", and its policy, "agent".
func start(t *testing.T, egress map[string]api.EgressRule, flags ...string) *testhost.Host {
	h := testhost.StartWith(t, testhost.Builtin, flags...)
	testhost.Must(h.Client.Templates.Update(t.Context(), h.Builtin(t).ID, api.TemplateUpdate{MetaUpdate: api.MetaUpdate{Name: new("base")}}))(t)
	testhost.Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{Naming: api.Naming{Name: "agent"}, Egress: egress}))(t)
	return h
}

func TestTheSDKPassesItsOwnTests(t *testing.T) {
	var charges, drafts atomic.Int64
	// Only the test's own goroutine may fail it, so that is what stops and starts hostd.
	asked, done := make(chan string), make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /charges", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "receipt ", charges.Add(1)) })
	mux.HandleFunc("GET /charges", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, charges.Load()) })
	mux.HandleFunc("POST /drafts", func(http.ResponseWriter, *http.Request) { drafts.Add(1) })
	mux.HandleFunc("GET /drafts", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, drafts.Load()) })
	mux.HandleFunc("POST /hook", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /broken", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	mux.HandleFunc("POST /{step}", func(_ http.ResponseWriter, r *http.Request) {
		asked <- r.PathValue("step")
		select {
		case <-done:
		case <-r.Context().Done():
		}
	})
	harness := httptest.NewServer(mux)
	t.Cleanup(harness.Close)

	h := start(t, map[string]api.EgressRule{"pay": {
		Host: "pay.test", ConnectTo: harness.Listener.Addr().String(),
		Routes: []api.Route{{Method: "POST", Path: "/charges"}, {Method: "POST", Path: "/drafts"}, {Method: "POST", Path: "/broken", Key: []string{"body.order"}}},
	}}, "--listen", testhost.FreeAddress())
	token := testhost.Must(h.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleWrite}))(t)

	pytest := Command(t, h, Interpreter(t), Wheel(t), "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", t.TempDir(), "--tb=short", "--durations=5")
	pytest.Dir = Source("")
	pytest.Env = append(pytest.Env, "HARNESS_URL="+harness.URL, "HARNESS_TOKEN="+token.Secret)
	var out []byte
	ended := make(chan error, 1)
	go func() {
		var err error
		out, err = pytest.CombinedOutput()
		ended <- err
	}()
	for {
		select {
		case step := <-asked:
			h.Stop(syscall.SIGKILL)
			if step == "start" {
				h.Restart(t)
			}
			done <- struct{}{}
		case err := <-ended:
			t.Logf("%s", out)
			if err != nil {
				t.Fatal(err)
			}
			return
		}
	}
}

func TestTheWheelRunsTheGuidesFirstExampleInANewEnvironment(t *testing.T) {
	guide := string(testhost.Must(os.ReadFile("../../../docs/guides/python.md"))(t))
	_, snippet, _ := strings.Cut(guide, "```python")
	snippet, _, _ = strings.Cut(snippet, "```")

	dir := t.TempDir()
	python := filepath.Join(dir, "bin/python")
	Run(t, exec.CommandContext(t.Context(), "python3", "-m", "venv", "--without-pip", dir))
	Run(t, exec.CommandContext(t.Context(), Interpreter(t), "-m", "pip", "--python", python,
		"install", "--disable-pip-version-check", "--no-compile", "--constraint", Source("requirements.txt"), Wheel(t)))
	if marks := testhost.Must(filepath.Glob(filepath.Join(dir, "lib/*/site-packages/cairn/py.typed")))(t); len(marks) != 1 {
		t.Error("the wheel has no py.typed")
	}

	h := start(t, nil)
	program := Command(t, h, python, "", "-c", snippet)
	program.Dir = dir
	if out := Run(t, program); out != "hello\nhello\nhello\n" {
		t.Errorf("it printed %q", out)
	}
	sessions := testhost.Must(h.Client.Sessions.List(t.Context()))(t)
	checkpoints := testhost.Must(h.Client.Checkpoints.List(t.Context()))(t)
	trash := testhost.Must(h.Client.Checkpoints.Find(t.Context(), client.Filter{Deleted: true}))(t)
	if len(sessions) != 0 || len(checkpoints) != 0 || len(trash) != 5 {
		t.Errorf("it left %d sessions, %d checkpoints and %d in the trash: want only the checkpoint and four last states there", len(sessions), len(checkpoints), len(trash))
	}
}

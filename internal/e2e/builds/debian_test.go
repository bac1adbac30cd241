//go:build long

package builds

import (
	"archive/zip"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// webApp serves its page and its notes, and writes to its database all the while.
const webApp = `import http.server, pathlib, sqlite3, threading, time
import shout

def connect():
    return sqlite3.connect("notes.db", timeout=120, isolation_level=None)

def tick():
    db = connect()
    while True:
        db.execute("insert into ticks values (randomblob(2000))")
        time.sleep(0.2)

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        connect().execute("insert into notes values (?)", (self.path[1:],))
        self.do_GET()

    def do_GET(self):
        notes = [text for (text,) in connect().execute("select text from notes")]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(shout.shout(" ".join([pathlib.Path("page").read_text().strip(), *notes])).encode())

connect().executescript("pragma journal_mode=wal; create table notes(text); create table ticks(data unique)")
threading.Thread(target=tick).start()
http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
`

// gitServer serves app.git by git's smart protocol.
func gitServer(t *testing.T) http.Handler {
	t.Helper()
	git, root := testhost.Must(exec.LookPath("git"))(t), t.TempDir()
	repository := filepath.Join(root, "app.git")
	write(t, repository, "app.py", webApp)
	write(t, repository, "page", "original")
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start"}} {
		cmd := exec.Command(git, args...)
		cmd.Dir, cmd.Env = repository, []string{"GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
}

// packageIndex serves one Python package, shout.
func packageIndex(t *testing.T) http.Handler {
	t.Helper()
	const name = "shout-1.0-py3-none-any.whl"
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for path, content := range map[string]string{
		"shout.py":                     "def shout(text): return text.upper()\n",
		"shout-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n",
		"shout-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"shout-1.0.dist-info/RECORD":   "",
	} {
		testhost.Must(io.WriteString(testhost.Must(archive.Create(path))(t), content))(t)
	}
	check(t, archive.Close())
	root := t.TempDir()
	write(t, root, "simple/shout/"+name, wheel.String())
	return http.FileServerFS(os.DirFS(root))
}

// overTLS returns a rule that sends a name under example.com, which the test
// server's certificate covers, to handler.
func overTLS(t *testing.T, host string, handler http.Handler, presets ...string) api.EgressRule {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return api.EgressRule{Host: host, ConnectTo: server.Listener.Addr().String(), CACert: string(ca), Presets: presets}
}

func TestLongForksOfARealDevelopmentMachineEachServeTheirOwnEdit(t *testing.T) {
	h := shared(t)
	policy := h.Policy(t, map[string]api.EgressRule{
		"git":   overTLS(t, "git.example.com", gitServer(t), "git"),
		"index": overTLS(t, "index.example.com", packageIndex(t)),
	})
	created := testhost.Must(h.Client.CreateTemplate(t.Context(), api.TemplateCreate{TemplateSpec: api.TemplateSpec{
		ImageArchive: testhost.Debian(t), MemoryMiB: 512, BuildPolicyID: *policy,
		Setup: []string{"git clone https://git.example.com/app.git /srv/at-build", "python3 -m venv --without-pip --system-site-packages /srv/venv"},
	}}, nil))(t)
	template := testhost.Must(h.Client.WaitTemplate(t.Context(), created.ID))(t)
	t.Logf("the build took %d ms", template.BuildMillis)

	sealed := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	wantText(t, h.Sh(t, sealed, "cat /srv/at-build/page; curl -sS http://git.example.com/"), "original", "has no policy")

	s := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: policy})
	h.Sh(t, s, "git clone https://git.example.com/app.git /srv/app")
	h.Sh(t, s, "/srv/venv/bin/python -m pip install --disable-pip-version-check --index-url https://index.example.com/simple/ shout")
	h.Sh(t, s, "cd /srv/app; setsid /srv/venv/bin/python app.py >/tmp/log 2>&1 & until curl -s -X POST 127.0.0.1:8000/before; do sleep 1; done")
	checkpoint := h.Checkpoint(t, s)

	forks := map[string]*api.Session{}
	for _, name := range []string{"A", "B", "C"} {
		forks[name] = h.Fork(t, checkpoint)
		h.Sh(t, forks[name], fmt.Sprintf("echo edit-%s >/srv/app/page && curl -sS -X POST 127.0.0.1:8000/note-%[1]s", name))
	}
	serves := func(s *api.Session, want string) {
		t.Helper()
		// Dropping the page cache makes the check read the fork's own disk.
		got := h.Sh(t, s, `cd /srv/app; curl -sS 127.0.0.1:8000/; sync; echo 3 >/proc/sys/vm/drop_caches; python3 -c "
import sqlite3
db = sqlite3.connect('notes.db', timeout=120)
print('', *db.execute('pragma integrity_check').fetchone(), *db.execute('select count(*) > 0 from ticks').fetchone())"`)
		want += " ok 1"
		if got != want {
			t.Errorf("%s serves and checks as %q, want %q", s.Name, got, want)
		}
	}
	for name, fork := range forks {
		serves(fork, fmt.Sprintf("EDIT-%s BEFORE NOTE-%[1]s", name))
	}
	serves(s, "ORIGINAL BEFORE")
}

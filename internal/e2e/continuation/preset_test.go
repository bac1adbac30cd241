//go:build long

package continuation

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongStreamedModelCallNeedsNoOperator(t *testing.T) {
	for preset, path := range map[string]string{"openai": "/v1/chat/completions", "anthropic": "/v1/messages"} {
		t.Run(preset, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, testhost.Shared(t), "model.example.com")
			w.allow(func(r *api.EgressRule) { r.Presets = []string{preset} })
			w.handle(func(out http.ResponseWriter, r *http.Request) {
				prompt, _ := io.ReadAll(r.Body)
				out.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(out, "data: %s\n\n", prompt)
				_ = http.NewResponseController(out).Flush()
				fmt.Fprintf(out, "data: answer %d\n\n", w.act())
			})
			ask := func(prompt string) string {
				return fmt.Sprintf("curl -sN -d %s https://model.example.com%s | grep --line-buffered data: | tee /events", prompt, path)
			}
			s, release := w.debian(), w.stall()
			call := w.start(s, ask("hello"))
			// The first event must arrive while upstream still keeps back the second.
			w.expect(s, "until grep -s hello /events; do sleep 0.2; done", "data: hello")
			middle := w.checkpoint(s)
			release()
			w.expectEnd(s, call, "data: hello", "data: answer 1")

			w.restore(s, middle)
			w.expectEnd(s, call, "data: hello")
			w.expect(s, ask("reworded")+"; "+ask("hello"), "data: reworded", "data: answer 2", "data: hello", "data: answer 3")
			if missed := w.restore(s, middle).ActionsNotUndone; len(missed) > 0 {
				t.Errorf("model calls were recorded as actions: %+v", missed)
			}
		})
	}
}

func TestLongGitPushAfterARollbackNeedsNoOperator(t *testing.T) {
	t.Parallel()
	w := worldOn(t, testhost.Shared(t), "git.example.com")
	root := t.TempDir()
	git := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir = root
		return strings.TrimSpace(string(testhost.Must(cmd.Output())(t)))
	}
	git("init", "--bare", "--initial-branch=main", "repo.git")
	backend := &cgi.Handler{
		Path: testhost.Must(exec.LookPath("git"))(t), Args: []string{"http-backend"}, Stderr: os.Stderr,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"},
	}
	secret := w.useSecret("the-git-token", "")
	w.allow(func(r *api.EgressRule) {
		r.Presets, r.Credential = []string{"git"}, &api.Credential{SecretID: secret, Username: "agent"}
	})
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != "the-git-token" {
			http.Error(out, "who are you?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(out, r)
	})
	history := func() string { return git("-C", "repo.git", "log", "--reverse", "--format=%s") }
	// Past a megabyte, git probes with an empty push and then sends chunks.
	commit := func(name string, kib int) string {
		return fmt.Sprintf("cd /work && head -c %dK /dev/urandom >%s && git add . && git commit -qm %[2]s", kib, name)
	}

	s := w.debian()
	w.h.Sh(t, s, `git config --global user.name agent && git config --global user.email agent@example.com &&
		git clone -q https://git.example.com/repo.git /work && `+commit("first", 1)+" && git push -qu origin HEAD:main")
	before := w.checkpoint(s)
	w.h.Sh(t, s, commit("second", 1500)+" && git push -q origin HEAD:main")
	if w.restore(s, before).ActionsNotUndoneCount == 0 {
		t.Fatal("the rollback did not report the push")
	}

	out, code := w.h.Try(t, s, commit("third", 1500)+" && git push -q origin HEAD:main")
	if code == 0 || !strings.Contains(out, "fetch first") {
		t.Fatalf("git itself should have refused to push over the lost commit, and exited with %d:\n%s", code, out)
	}
	w.h.Sh(t, s, "cd /work && git pull -q --rebase origin main && git push -q origin HEAD:main")
	w.same("upstream's history", history(), "first\nsecond\nthird")
	w.expect(s, "git clone -q https://git.example.com/repo.git /again && ls /again", "first", "second", "third")
}

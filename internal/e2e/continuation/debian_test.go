//go:build long

package continuation

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// One test uploads the image while the others wait.
var (
	debianMu       sync.Mutex
	debianTemplate *api.Template
)

// debian starts a session with curl, git, and the Python clients of testdata/clients.py.
func (w *world) debian() *api.Session {
	w.t.Helper()
	return w.sessionOf(buildDebian(w.t, w.h))
}

func buildDebian(t *testing.T, h *testhost.Host) *api.Template {
	debianMu.Lock()
	defer debianMu.Unlock()
	if debianTemplate != nil {
		return debianTemplate
	}
	upload := func(path string) string { return testhost.Must(h.Client.UploadFile(t.Context(), path))(t).SHA256 }
	// The host installs the packages, as a Dockerfile would: pip is too slow under emulation.
	dir := t.TempDir()
	for _, argv := range [][]string{
		{"python3", "-m", "pip", "install", "--no-deps", "--no-compile", "--require-hashes", "-r", "testdata/requirements.txt", "--target", filepath.Join(dir, "site-packages")},
		{"tar", "-C", dir, "-cf", filepath.Join(dir, "packages.tar"), "site-packages"},
	} {
		if out, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("fetch Stripe's SDK, which needs python3 and pip on this host: %v\n%s", err, out)
		}
	}
	debianTemplate = h.Template(t, "debian", api.TemplateSpec{
		ImageArchiveSHA256: upload(testhost.Debian(t)), MemoryMiB: 512, DiskMiB: 2048,
		Env: map[string]string{"PYTHONPATH": "/app/site-packages"},
		Files: map[string]api.File{
			"/app/packages.tar": {SHA256: upload(filepath.Join(dir, "packages.tar"))},
			"/app/clients.py":   {SHA256: upload("testdata/clients.py")},
		},
		Setup: []string{"tar -C /app -xf /app/packages.tar"},
		Start: []string{"python3", "/app/clients.py"},
		Ready: &api.Ready{Port: 8080, Timeout: "20m"},
	})
	return debianTemplate
}

func python(client string) func(amounts string) string {
	return func(amounts string) string {
		return fmt.Sprintf("bash -c 'exec 3<>/dev/tcp/127.0.0.1/8080; echo %s %s >&3; cat <&3'", client, amounts)
	}
}

// curl prints what the Python clients do.
func curl(amounts string) string {
	return `for amount in ` + amounts + `; do
		out=$(curl -s -w ' %{http_code}' -d amount=$amount https://api.stripe.com/v1/charges) || { echo reset; continue; }
		echo "$out" | tr -d '\n' | sed -E 's/^\{"id":"([^"]*)".*/\1\n/; s/^\{"error":\{"code":"([^"]*)".* ([0-9]+)$/\2 \1\n/'
	done`
}

func TestLongOrdinaryClientsAreProtectedAndCanStillRepeat(t *testing.T) {
	for name, charge := range map[string]func(amounts string) string{"curl": curl, "requests": python("requests"), "stripe": python("stripe")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, testhost.Shared(t), "api.stripe.com")
			w.useSecret("sk_test_real", "")
			w.handle(func(out http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer sk_test_real" || r.PostFormValue("amount") == "" {
					http.Error(out, "no key or no amount", http.StatusBadRequest)
					return
				}
				n := w.act()
				out.Header().Set("Content-Type", "application/json")
				// The SDK reports on this ID in its next request.
				out.Header().Set("Request-Id", fmt.Sprint("req_", n))
				fmt.Fprintf(out, `{"id":"ch_%d","object":"charge","description":%q}`, n, strings.Repeat("x", 20<<10))
			})
			s := w.debian()

			before := w.checkpoint(s)
			w.expect(s, charge("100 100"), "ch_1", "ch_2")
			w.restore(s, before)
			w.expect(s, charge("101 100 100 100"), held, "ch_1", "ch_2", "ch_3")
			w.had(3)

			release := w.stall()
			call := w.start(s, charge("200"))
			w.await(4)
			waiting := w.checkpoint(s)
			release()
			w.expectEnd(s, call, "ch_4")
			w.restore(s, waiting)
			if name == "stripe" {
				w.expectEnd(s, call, "ch_4") // it retries by itself
			} else {
				w.expectEnd(s, call, reset)
				w.expect(s, charge("200"), "ch_4")
			}
			w.restore(s, w.checkpoint(s))
			w.expect(s, charge("300"), "ch_5")
			w.had(5)

			w.actThenFail()
			w.expect(s, charge("400 400 401"), inDoubt, inDoubt, held)
			w.had(6)
		})
	}
}

// A client that is woken with both an answer and a reset waiting must take the answer.
func TestLongAnswerUnreadAtTheCheckpointReachesOrdinaryClients(t *testing.T) {
	for name, charge := range map[string]func(amounts string) string{"curl": curl, "requests": python("requests")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, testhost.Shared(t), "api.stripe.com")
			w.handle(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintf(out, `{"id":"ch_%d"}`, w.act()) })
			signal := func(name string) string {
				return `for p in /proc/[0-9]*; do read -r name <$p/comm; case $name in curl|python3) kill -` + name + ` ${p#/proc/};; esac; done`
			}
			s, release := w.debian(), w.stall()
			call := w.start(s, charge("100"))
			w.await(1)
			w.expect(s, signal("STOP"))
			release()
			w.awaitAction(api.ActionDone)
			w.restore(s, w.checkpoint(s))
			w.h.Try(t, s, signal("CONT"))
			out := w.finish(s, call)
			if out == reset {
				out = w.h.Sh(t, s, charge("100"))
			}
			w.same("the call", out, "ch_1")
			w.had(1)
		})
	}
}

// Stripe's SDK names its own CA bundle, and ignores the system's and every variable.
func TestLongPackageInstalledInASessionTrustsTheGatewayOnceToldTo(t *testing.T) {
	t.Parallel()
	w := worldOn(t, testhost.Shared(t), "api.stripe.com")
	w.handle(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintf(out, `{"id":"ch_%d"}`, w.act()) })
	s := w.debian()
	w.h.Sh(t, s, "tar -C /app -xf /app/packages.tar site-packages/stripe/data")
	w.mentions(w.h.Sh(t, s, python("stripe")("100")), "CERTIFICATE_VERIFY_FAILED")
	w.mentions(w.cairn("", "logs", s.ID, "--egress"), "tls_failed")
	w.expect(s, "cairn-guest trust && "+python("stripe")("100"), "ch_1")
}

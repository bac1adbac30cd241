//go:build long

package continuation

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// debian starts a session with curl, git, and the Python clients of testdata/clients.py.
func (w *world) debian() *api.Session {
	w.t.Helper()
	return w.sessionOf(w.h.TemplateOf(w.t, "debian", func() api.TemplateSpec {
		dir := w.sitePackages("testdata/requirements.txt")
		w.onHost("tar", "-C", dir, "-cf", filepath.Join(dir, "packages.tar"), "site-packages")
		return api.TemplateSpec{
			ImageArchiveSHA256: w.upload(testhost.Debian(w.t)), MemoryMiB: 512, DiskMiB: 2048,
			Env: map[string]string{"PYTHONPATH": "/app/site-packages"},
			Files: map[string]api.File{
				"/app/packages.tar": {SHA256: w.upload(filepath.Join(dir, "packages.tar"))},
				"/app/clients.py":   {SHA256: w.upload("testdata/clients.py")},
			},
			Setup: []string{"tar -C /app -xf /app/packages.tar"},
			Start: []string{"python3", "/app/clients.py"},
			Ready: &api.Ready{Port: 8080, Timeout: "20m"},
		}
	}))
}

// sitePackages returns a directory whose site-packages has what a file requires, for Debian's
// Python. The host installs them, as a Dockerfile would: pip is too slow under emulation.
func (w *world) sitePackages(requirements string) (dir string) {
	dir = w.t.TempDir()
	w.onHost("python3", "-m", "pip", "install", "--no-deps", "--no-compile", "--require-hashes", "-r", requirements,
		"--python-version", "3.11", "--platform", "manylinux2014_x86_64", "--target", filepath.Join(dir, "site-packages"))
	return dir
}

func (w *world) onHost(program string, args ...string) {
	w.t.Helper()
	if out, err := exec.CommandContext(w.t.Context(), program, args...).CombinedOutput(); err != nil {
		w.t.Fatalf("%s %q: %v\n%s\n`make test-long` installs what the tests run.", program, args, err, out)
	}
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

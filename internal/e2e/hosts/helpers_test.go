package hosts

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// small boots and restores quickly.
var small = testhost.Small.Spec

// These change, and hash, a file in memory and one on the disk.
const (
	hashState   = "cat /dev/shm/state /state | sha256sum"
	changeState = "head -c 300000 /dev/urandom > /dev/shm/state; head -c 300000 /dev/urandom > /state; " + hashState
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from:\n%s", word, text)
		}
	}
}

// run returns what a program printed, having checked its exit code.
func run(t *testing.T, code int, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%s: %v, want exit code %d\n%s", cmd, err, code, out)
	}
	return string(out)
}

func cairn(t *testing.T, h *testhost.Host, code int, args ...string) string {
	t.Helper()
	return run(t, code, exec.CommandContext(t.Context(), testhost.Bin("cairn"), append([]string{"--endpoint", h.Endpoint}, args...)...))
}

// refusesToServe returns why a host's hostd will not start with these further flags.
func refusesToServe(t *testing.T, h *testhost.Host, flags ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testhost.Patience)
	defer cancel()
	argv := append(h.ServeCommand().Args, flags...)
	return run(t, 1, exec.CommandContext(ctx, argv[0], argv[1:]...))
}

func latest(t *testing.T, h *testhost.Host, s *api.Session) *api.Session {
	t.Helper()
	return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t)
}

func awaitState(t *testing.T, h *testhost.Host, s *api.Session, state api.SessionState) {
	t.Helper()
	testhost.Eventually(t, "the session is "+string(state), func() bool { return latest(t, h, s).State == state })
}

// payments counts charges for itself, and hears what agents say they were told.
type payments struct {
	address string

	mu      sync.Mutex
	charges int
	reports []string
	// hold, if set, keeps a charge's answer back until it is closed.
	hold chan struct{}
}

const payCommand = "wget -qO- --post-data invoice=1 http://pay.test/charges 2>&1"

func newPayments(t *testing.T) *payments {
	p := new(payments)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		if r.Method == http.MethodGet {
			p.reports = append(p.reports, strings.TrimPrefix(r.URL.Path, "/")+": "+r.Header.Get("Told"))
			p.mu.Unlock()
			return
		}
		p.charges++
		number, hold := p.charges, p.hold
		p.mu.Unlock()
		if hold != nil {
			select {
			case <-hold:
			case <-t.Context().Done():
			}
		}
		fmt.Fprint(w, "charge ", number)
	}))
	t.Cleanup(server.Close)
	p.address = server.Listener.Addr().String()
	return p
}

func (p *payments) policy(t *testing.T, h *testhost.Host) *string {
	return h.Policy(t, map[string]api.EgressRule{"pay": {Host: "pay.test", ConnectTo: p.address}})
}

func (p *payments) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.charges
}

func awaitExit(t *testing.T, h *testhost.Host) {
	t.Helper()
	testhost.Eventually(t, "hostd has stopped", func() bool {
		select {
		case <-h.Exited():
			return true
		default:
			return false
		}
	})
}

package troubles

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) {
	timeout := "4s"
	if testhost.VMM() == "firecracker" {
		timeout = "20s" // its host may itself be emulated
	}
	if err := os.Setenv("CAIRN_TEST_HANG_TIMEOUT", timeout); err != nil {
		panic(err)
	}
	testhost.MainWith(m, testhost.Small)
}

// start returns a session with a note on its disk, and another in its memory.
func start(t *testing.T, h *testhost.Host) *api.Session {
	t.Helper()
	s := h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID})
	h.Sh(t, s, "echo on disk > /note; sync; echo in memory > /dev/shm/note")
	return s
}

// together runs subtests all at once, however few processors there are, so that their waits overlap.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func latest(t *testing.T, h *testhost.Host, s *api.Session) *api.Session {
	t.Helper()
	return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t)
}

func awaitState(t *testing.T, h *testhost.Host, s *api.Session, state api.SessionState) {
	t.Helper()
	testhost.Eventually(t, "the session is "+string(state), func() bool { return latest(t, h, s).State == state })
}

func awaitTrouble(t *testing.T, h *testhost.Host, s *api.Session, code api.TroubleCode) (found api.Trouble) {
	t.Helper()
	var last string
	testhost.Eventually(t, "the session shows "+string(code), func() bool {
		now := latest(t, h, s)
		if state := fmt.Sprint(now.State, now.Troubles, now.Error); state != last {
			t.Log(state)
			last = state
		}
		at := slices.IndexFunc(now.Troubles, func(t api.Trouble) bool { return t.Code == code })
		if at >= 0 {
			found = now.Troubles[at]
		}
		return at >= 0
	})
	return found
}

func awaitNoTrace(t *testing.T, h *testhost.Host, s *api.Session) {
	t.Helper()
	_, id, _ := strings.Cut(s.ExecutionID, "_")
	testhost.Eventually(t, "nothing of the VM is left", func() bool { return !strings.Contains(strings.Join(h.Traces(), " "), id) })
}

// unleash starts a script whose end, and even whose start, may never be reported.
func unleash(t *testing.T, h *testhost.Host, s *api.Session, script string) {
	t.Helper()
	go func() {
		_, _ = h.Client.StartCommand(t.Context(), s.ID, api.CommandCreate{Command: []string{"sh", "-c", script}, Detach: true})
	}()
}

// freezeAgent stops PID 1, which ignores SIGSTOP, by way of its own view of the cgroups.
const freezeAgent = `cd /proc/1/root/sys/fs/cgroup && mkdir stopped && echo 1 > stopped/cgroup.procs && echo 1 > stopped/cgroup.freeze`

func signalVMM(t *testing.T, h *testhost.Host, s *api.Session, signal syscall.Signal) {
	t.Helper()
	_, id, _ := strings.Cut(latest(t, h, s).ExecutionID, "_")
	for _, pid := range h.VMMs() {
		if console, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", pid)); strings.Contains(console, id) {
			check(t, syscall.Kill(pid, signal))
			return
		}
	}
	t.Fatal("the session has no VMM")
}

func signalPager(t *testing.T, h *testhost.Host, signal syscall.Signal) {
	t.Helper()
	check(t, syscall.Kill(h.Pagers()[0], signal))
}

// trashed takes a session's last checkpoint out of the trash.
func trashed(t *testing.T, h *testhost.Host, s *api.Session) *api.Checkpoint {
	t.Helper()
	return testhost.Must(h.Client.Undelete(t.Context(), s.Name))(t)
}

func hasDiskNote(t *testing.T, h *testhost.Host, s *api.Session) {
	t.Helper()
	if note := h.Sh(t, s, "cat /note"); note != "on disk" {
		t.Errorf("the note on its disk is %q", note)
	}
}

func hasMemoryNote(t *testing.T, h *testhost.Host, s *api.Session) {
	t.Helper()
	if note := h.Sh(t, s, "cat /dev/shm/note"); note != "in memory" {
		t.Errorf("the note in its memory is %q", note)
	}
}

package troubles

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// An ailment is caused by a script in the guest or, if it has none, by stopping the VMM.
type ailment struct {
	script string
	// trouble is empty if the session crashes.
	trouble api.TroubleCode
	// diskOnly is true if the guest cannot be captured.
	diskOnly bool
}

var ailments = map[string]ailment{
	"a stopped agent":    {freezeAgent, api.TroubleAgentHung, true},
	"a stopped VMM":      {"", api.TroubleVMMHung, true},
	"a panic":            {"echo c > /proc/sysrq-trigger", "", true},
	"a panic that hangs": {"echo 0 > /proc/sys/kernel/panic; echo c > /proc/sysrq-trigger", api.TroubleKernelPanicked, true},
	"a silent kernel":    {"ip link set eth0 down", api.TroubleKernelHung, true},
	"a full disk":        {"fallocate -l 1G /filler; cat /dev/zero > /rest", api.TroubleDiskFull, false},
	"full memory":        {"for i in 1 2 3 4; do dd if=/dev/zero bs=40M count=1 | sleep 9999 & done", api.TroubleMemoryFull, false},
	"a fork bomb":        {"bomb() { bomb | bomb & sleep 9999; }; bomb", api.TroubleTooManyProcesses, false},
}

// An ending returns once the session has ended.
type ending func(*testing.T, *testhost.Host, *api.Session)

func byDelete(t *testing.T, h *testhost.Host, s *api.Session) {
	check(t, h.Client.Sessions.Delete(t.Context(), s.ID))
}

func byExpiry(t *testing.T, h *testhost.Host, s *api.Session) {
	testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{TTL: new(api.Duration("1s"))}))(t)
	awaitState(t, h, s, api.SessionExpired)
	if left := latest(t, h, s).Troubles; len(left) > 0 {
		t.Errorf("an expired session shows %v", left)
	}
}

// suffer makes a session ill, sees that shown, ends it, and returns what is in the trash.
func (a ailment) suffer(t *testing.T, h *testhost.Host, end ending) *api.Checkpoint {
	s := start(t, h)
	if a.script == "" {
		signalVMM(t, h, s, syscall.SIGSTOP)
	} else {
		unleash(t, h, s, a.script)
	}
	says := "Kernel panic"
	if a.trouble == "" {
		awaitState(t, h, s, api.SessionCrashed)
	} else {
		says = awaitTrouble(t, h, s, a.trouble).Detail[:16]
	}
	show := exec.Command(h.Bin("cairn"), "session", "show", s.Name)
	show.Env = []string{"CAIRN_ENDPOINT=" + h.Endpoint}
	if shown := string(testhost.Must(show.CombinedOutput())(t)); !strings.Contains(shown, says) {
		t.Errorf("`cairn session show` does not say %q:\n%s", says, shown)
	}
	end(t, h, s)
	awaitNoTrace(t, h, s)
	last := trashed(t, h, s)
	// Whether a fork bomb can be frozen in time depends on how it thrashes.
	if last.DiskOnly != a.diskOnly && a.trouble != api.TroubleTooManyProcesses {
		t.Errorf("its last checkpoint has disk_only = %t", last.DiskOnly)
	}
	return last
}

// TestLongEveryAilingSessionEndsInBothWays has the rest.
func TestAilingSessionSaysWhatIsWrongAndEnds(t *testing.T) {
	h := testhost.Shared(t)
	tests := map[string]func(*testing.T){}
	for name, end := range map[string]ending{
		"a stopped agent": byExpiry, "a stopped VMM": byDelete, "a panic": byExpiry, "a full disk": byDelete, "full memory": byExpiry,
	} {
		tests[name] = func(t *testing.T) { ailments[name].suffer(t, h, end) }
	}
	together(t, tests)
}

func TestTroubleClearsAndAHungSessionCanBeRecovered(t *testing.T) {
	h := testhost.Shared(t)
	s := start(t, h)
	c := h.Checkpoint(t, s)
	signalVMM(t, h, s, syscall.SIGSTOP)
	awaitTrouble(t, h, s, api.TroubleVMMHung)
	if _, err := h.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{SessionID: s.ID}); !api.HasCode(err, api.CodeGuestFailed) {
		t.Errorf("a checkpoint of a hung session: %v", err)
	}
	signalVMM(t, h, s, syscall.SIGCONT)
	testhost.Eventually(t, "the trouble has cleared", func() bool { return len(latest(t, h, s).Troubles) == 0 })
	hasMemoryNote(t, h, s)

	signalVMM(t, h, s, syscall.SIGSTOP)
	testhost.Must(h.Client.Restore(t.Context(), s.ID, api.RestoreCreate{CheckpointID: c.ID, Discard: true}))(t)
	hasMemoryNote(t, h, s)
}

// stuckStarting returns a session whose on_restore has begun, and will not end.
func stuckStarting(t *testing.T, h *testhost.Host) *api.Session {
	spec := testhost.Small.Spec
	spec.OnRestore = []string{"sh", "-c", "[ ! -e /stall ] || sleep 9999"}
	s := h.Session(t, api.SessionCreate{TemplateID: h.Template(t, "stalling", spec).ID})
	h.Sh(t, s, "touch /stall")
	h.Desire(t, s, api.DesiredSuspended)
	go func() {
		_, _ = h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{DesiredState: new(api.DesiredActive)}) // it is cut short
	}()
	awaitState(t, h, s, api.SessionStarting)
	return s
}

func TestStuckStartHoldsUpNeitherCollectionNorTheEnd(t *testing.T) {
	h := testhost.Shared(t)
	deleted, purged := stuckStarting(t, h), stuckStarting(t, h)
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{Wait: "1m"}))(t)
	check(t, h.Client.Sessions.Purge(t.Context(), purged.ID))
	byExpiry(t, h, deleted)
	if trashed(t, h, deleted).DiskOnly {
		t.Error("its memory was lost")
	}
}

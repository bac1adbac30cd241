//go:build long

package troubles

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

func TestLongEveryAilingSessionEndsInBothWays(t *testing.T) {
	h := testhost.Shared(t)
	for way, end := range map[string]ending{"delete": byDelete, "expiry": byExpiry} {
		tests := map[string]func(*testing.T){}
		for name, a := range ailments {
			tests[name] = func(t *testing.T) {
				if last := a.suffer(t, h, end); name == "a stopped agent" {
					hasDiskNote(t, h, h.Fork(t, last))
				}
			}
		}
		t.Run(way, func(t *testing.T) { together(t, tests) })
	}
}

func TestLongRebootRecoversAHungSessionFromItsDisk(t *testing.T) {
	h := testhost.Shared(t)
	s := start(t, h)
	signalVMM(t, h, s, syscall.SIGSTOP)
	awaitTrouble(t, h, s, api.TroubleVMMHung)
	rebooted := testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{DesiredState: new(api.DesiredActive), Reboot: true}))(t)
	if len(rebooted.Troubles) > 0 {
		t.Errorf("it still shows %v", rebooted.Troubles)
	}
	hasDiskNote(t, h, s)
}

func TestLongBuildEndsAtItsTimeoutAndNamesTheStep(t *testing.T) {
	spec := testhost.Small.Spec
	spec.Setup, spec.BuildTimeout = []string{"true", "echo waiting for a lock; sleep 9999"}, "3m"
	_, err := testhost.Shared(t).Build(t.Context(), "late", spec)
	for _, want := range []string{"setup[1]", "build_timeout (3m)", "last printed:\n  waiting for a lock"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q: %v", want, err)
		}
	}
}

func TestLongHostdStartsAndShutsDownBesideWhatHangs(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small)
	well, noAgent, noVMM := start(t, h), start(t, h), start(t, h)
	unleash(t, h, noAgent, freezeAgent)
	signalVMM(t, h, noVMM, syscall.SIGSTOP)
	awaitTrouble(t, h, noAgent, api.TroubleAgentHung)
	h.Restart(t)
	awaitTrouble(t, h, noVMM, api.TroubleVMMHung)
	check(t, h.Shutdown())
	h.Restart(t)
	hasMemoryNote(t, h, well)
	awaitState(t, h, noAgent, api.SessionCrashed)
	awaitState(t, h, noVMM, api.SessionCrashed)

	h.Sh(t, well, "echo later > /later; sync")
	h.Stop(syscall.SIGKILL)
	signalPager(t, h, syscall.SIGSTOP)
	h.Restart(t)
	awaitState(t, h, well, api.SessionCrashed)
	h.Desire(t, well, api.DesiredActive)
	h.Sh(t, well, "test -s /later")

	signalPager(t, h, syscall.SIGSTOP)
	check(t, h.Shutdown())
}

func TestLongFirstReleasesAgentIsWatchedAndNamesItsTemplate(t *testing.T) {
	releases := string(testhost.Must(exec.Command("../../../tools/setup/build-releases").Output())(t))
	first, _, _ := strings.Cut(releases, "\n")
	h := testhost.New(t)
	_, h.Programs, _ = strings.Cut(first, " ")
	h.Restart(t)
	well, ill := start(t, h), start(t, h)
	h.Programs = ""
	h.Restart(t)
	// A trouble clears only once the agent has answered, so hostd then knows its age.
	signalVMM(t, h, ill, syscall.SIGSTOP)
	awaitTrouble(t, h, ill, api.TroubleVMMHung)
	signalVMM(t, h, ill, syscall.SIGCONT)
	testhost.Eventually(t, "the trouble has cleared", func() bool { return len(latest(t, h, ill).Troubles) == 0 })
	unleash(t, h, ill, freezeAgent)
	if detail := awaitTrouble(t, h, ill, api.TroubleAgentHung).Detail; !strings.Contains(detail, `build template "small" again`) {
		t.Errorf("the trouble says: %s", detail)
	}
	byDelete(t, h, ill)
	if troubles := latest(t, h, well).Troubles; len(troubles) > 0 {
		t.Errorf("a guest that is only old shows %v", troubles)
	}
	byDelete(t, h, well)
	hasMemoryNote(t, h, h.Fork(t, trashed(t, h, well)))
}

func TestLongNoSessionLosesItsMemoryWhileTheStoreIsDown(t *testing.T) {
	s3 := s3test.Start(t)
	link := s3.Link(t)
	h := testhost.Start(t, append(s3.FlagsVia(link.Endpoint, "down"), "--store-timeout", "20s")...)
	well, stopped := start(t, h), start(t, h)
	signalVMM(t, h, stopped, syscall.SIGSTOP)
	link.Set(s3test.Down)
	for _, s := range []*api.Session{well, stopped} {
		if err := h.Client.Sessions.Delete(t.Context(), s.ID); err == nil || !strings.Contains(err.Error(), "so it was kept") {
			t.Errorf("deleting it: %v", err)
		}
	}
	link.Set(s3test.Sound)
	signalVMM(t, h, stopped, syscall.SIGCONT)
	hasMemoryNote(t, h, well)
	hasMemoryNote(t, h, stopped)
}

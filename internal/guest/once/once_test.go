package once

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func must[T any](value T, err error) T { return gatewaytest.Must(value, err) }

// TestMain lets the test binary stand in for cairn-guest. The gateway's address
// is in a file, so that it can change under a process as it does in a fork.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "once" {
		runnersDir, apiAddress = "runners", string(must(os.ReadFile("gateway")))
		os.Exit(Main(os.Args[2:]))
	}
	m.Run()
}

// machine is the directory in which one guest's commands run.
type machine struct {
	t   *testing.T
	dir string
}

func newMachine(t *testing.T, g *gatewaytest.Guest) machine {
	m := machine{t, t.TempDir()}
	m.restore() // which makes the runners' directory
	m.connect(g)
	return m
}

func (m machine) connect(g *gatewaytest.Guest) {
	g.Assume(api.GuestAPIHost + ":80")
	m.write("gateway", g.TCP)
}

func (m machine) write(name, text string) {
	gatewaytest.Check(os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600))
}

func (m machine) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(m.dir, name)) // one that is absent is empty
	return string(text)
}

// start returns a function that waits, and gives the exit code and both outputs.
func (m machine) start(args ...string) (wait func() string) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(m.t.Context(), must(os.Executable()), append([]string{"once"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, &stdout, &stderr
	gatewaytest.Check(cmd.Start())
	return func() string {
		_ = cmd.Wait()
		return fmt.Sprintf("%d|%s|%s", cmd.ProcessState.ExitCode(), &stdout, &stderr)
	}
}

func (m machine) expect(got, prefix string) {
	m.t.Helper()
	if !strings.HasPrefix(got, prefix) {
		m.t.Fatalf("got %q, want it to start with %q", got, prefix)
	}
}

func TestACommandRunsOncePerLedger(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.PolicyID = ""
	m := newMachine(t, w.NewSession())
	command := []string{"key", "--", "sh", "-c", `printf x >> effects; printf 'out\0'; echo "$0$CAIRN_ONCE_RUNNER" >&2; exit 3`, "a b;"}
	for range 2 {
		m.expect(m.start(command...)(), "3|out\x00|a b;\n")
		m.connect(w.NewSession())
	}
	m.expect(m.read("effects")+".", "x.")
	m.expect(m.start("key", "--", "true")(), "125||cairn-guest once: This request was not sent, because a different one")
	m.expect(m.start("key", "true")(), "2||usage")
	m.expect(m.start("typo", "--", "./absent")(), "127|")
	m.expect(m.start("typo", "--", "echo", "ran")(), "0|ran\n|")
}

func TestACommandThatARestoreCouldNotFindDoesNotRun(t *testing.T) {
	m := newMachine(t, gatewaytest.NewCluster(t).NewWorld(t).NewSession())
	gatewaytest.Check(os.Remove(filepath.Join(m.dir, "runners")))
	m.expect(m.start("key", "--", "echo", "ran")(), "125||cairn-guest once: runners is missing: in a container")
}

// interruptible prints a line, leaves a process behind, and waits for the file "go".
var interruptible = []string{"key", "--", "sh", "-c", `echo one; (sleep 600 >/dev/null 2>&1 & echo $! > orphan); until [ -e go ] || [ ! -e gateway ]; do sleep 0.02; done; echo two`}

func (m machine) awaitOrphan() (pid int) {
	gatewaytest.Eventually(m.t, "the command runs", func() bool { n, _ := fmt.Sscanln(m.read("orphan"), &pid); return n == 1 })
	orphan := must(os.FindProcess(pid))
	m.t.Cleanup(func() { _ = orphan.Kill() })
	return pid
}

// restore does to a machine's commands what a guest's agent does.
func (m machine) restore() {
	runnersDir = filepath.Join(m.dir, "runners")
	gatewaytest.Check(gatewaytest.Must(OpenRunners()).KillInterrupted())
}

func TestAForkInTheMiddleGetsTheSourcesResult(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	g := w.NewSession()
	source := newMachine(t, g)
	first := source.start(interruptible...)
	source.awaitOrphan()

	// A process cannot be copied here. The fork's is brought to the same point
	// under a ledger of its own, and then moved to the source's family.
	fork := newMachine(t, w.Cluster.NewWorld(t).NewSession())
	second := fork.start(interruptible...)
	orphan := fork.awaitOrphan()
	fork.connect(g.Fork(g.Checkpoint(), api.LedgerShared))
	fork.restore()
	gatewaytest.Eventually(t, "what the command left behind is dead", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", orphan))
		return syscall.Kill(orphan, 0) != nil || strings.Contains(string(stat), ") Z")
	})

	source.write("go", "")
	source.expect(first(), "0|one\ntwo\n|")
	fork.expect(second(), "0|one\ntwo\n|")
	if actions := w.Actions(); len(actions) != 1 || actions[0].State != api.ActionDone {
		t.Errorf("got actions %+v, want one that is done", actions)
	}
}

func TestARollbackInTheMiddleLeavesADoubt(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	g := w.NewSession()
	m := newMachine(t, g)
	wait := m.start(interruptible...)
	m.awaitOrphan()
	m.connect(g.Restore(g.Checkpoint()))
	m.restore()
	m.expect(wait(), "125|one\n|cairn-guest once: It is not known whether")

	how := api.ActionResolve{Happened: true, Response: &api.Response{Status: 200, Body: []byte("by hand")}}
	must(w.Operator().Resolve(t.Context(), w.Project, w.Actions()[0].ID, "me", how))
	m.expect(m.start(interruptible...)(), "0|by hand|")
}

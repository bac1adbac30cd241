package commands

import (
	"bufio"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestExec(t *testing.T) {
	session := newTerminal(t).session("exec", nil)

	t.Run("keeps streams, arguments and the exit code", func(t *testing.T) {
		stdout, stderr, code := newTerminal(t).run("", "exec", "exec", "-e", "A=x,y=z", "-e", "FROM_OUTSIDE", "--dir", "/tmp", "--",
			"sh", "-c", `echo "$1|$A|$FROM_OUTSIDE|$PWD"; echo complaint >&2; exit 7`, "sh", "$(two) words --json")
		if stdout != "$(two) words --json|x,y=z|passed|/tmp\n" || stderr != "complaint\n" || code != 7 {
			t.Errorf("got %q, %q, exit code %d", stdout, stderr, code)
		}
	})

	t.Run("carries binary input and output whole", func(t *testing.T) {
		data := make([]byte, 3*api.MaxInputBytes+17)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		if stdout, stderr, code := newTerminal(t).run(string(data), "exec", "exec", "--", "cat"); stdout != string(data) || code != 0 {
			t.Errorf("got %d of %d bytes back, %q, exit code %d", len(stdout), len(data), stderr, code)
		}
		if _, stderr, code := newTerminal(t).run(string(data), "exec", "exec", "--", "true"); code != 0 {
			t.Errorf("with unread input: %q, exit code %d", stderr, code)
		}
	})

	t.Run("tells its own failures from the command's", func(t *testing.T) {
		c := newTerminal(t)
		c.expect(127, "exec exec -- no-such-program", "no-such-program")
		c.expect(125, "exec nobody -- true", "nobody")
	})

	// started runs a script up to its first line of output.
	started := func(t *testing.T, script string) (signal func(os.Signal), hangUp func(), wait func() int) {
		cmd := newTerminal(t).command("exec", "exec", "--", "sh", "-c", script)
		stdout := testhost.Must(cmd.StdoutPipe())(t)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		testhost.Must(bufio.NewReader(stdout).ReadString('\n'))(t)
		return func(s os.Signal) { _ = cmd.Process.Signal(s) }, func() { stdout.Close() }, func() int {
			_ = cmd.Wait()
			return cmd.ProcessState.ExitCode()
		}
	}

	t.Run("passes on signals", func(t *testing.T) {
		signal, _, wait := started(t, `trap 'exit 42' TERM; echo ready; sleep 100 & wait`)
		signal(syscall.SIGTERM)
		if code := wait(); code != 42 {
			t.Errorf("exit code %d, want the trap's 42", code)
		}
	})

	t.Run("ends the command when its output is closed", func(t *testing.T) {
		_, hangUp, wait := started(t, `echo $$ > /tmp/pid; exec yes`)
		hangUp()
		if code := wait(); code != 141 {
			t.Errorf("exit code %d, want 141", code)
		}
		testhost.Eventually(t, "the command has ended", func() bool {
			_, code := newTerminal(t).Try(t, session, `kill -0 $(cat /tmp/pid)`)
			return code != 0
		})
	})

	t.Run("leaves a detached command running", func(t *testing.T) {
		c := newTerminal(t)
		id := strings.TrimSpace(c.expect(0, "exec exec --detach -- sleep 1000"))
		commands := testhost.Must(c.Client.Commands(t.Context(), session.ID))(t)
		if last := commands[len(commands)-1]; last.ID != id || !last.Detached || last.ExitCode != nil {
			t.Errorf("printed %q, and the guest has %+v", id, last)
		}
	})
}

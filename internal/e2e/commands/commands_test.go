package commands

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestACommandRunsAsTheUserAskedFor(t *testing.T) {
	c := newTerminal(t)
	c.Sh(t, c.session("users", nil), `echo app:x:1000:1001::/home/app:/bin/sh >> /etc/passwd; echo staff:x:50:other,app >> /etc/group`)
	for user, want := range map[string]string{"app": "1000 1001 50 /home/app", "app:staff": "1000 50 /home/app", "4321:8765": "4321 8765 /"} {
		stdout, stderr, _ := c.run("", "exec", "users", "--user", user, "--", "sh", "-c", `echo $(id -u) $(id -G) $HOME > /dev/stdout`)
		if stdout != want+"\n" {
			t.Errorf("as %s: got %q, %q; want %q", user, stdout, stderr, want)
		}
	}
	if stdout, stderr, _ := c.run("", "exec", "users", "-tnu", "app", "--", "sh", "-c", `tty -s && echo reopened > /dev/stderr`); stdout != "reopened\r\n" {
		t.Errorf("in a terminal: got %q, %q", stdout, stderr)
	}
	c.expect(127, "exec users --user nemo -- true", `no user "nemo"`)
}

func TestATimeOutKillsTheWholeTreeAndIsToldFromOtherEnds(t *testing.T) {
	c := newTerminal(t)
	s := c.session("timed", nil)
	// A slow guest can be killed before it has started its daemon, so it gets longer and longer.
	for seconds, begun := 1, false; !begun; seconds *= 2 {
		stdout, stderr, code := c.run("", "exec", "timed", "--timeout", fmt.Sprint(seconds, "s"), "--", "sh", "-c", `trap '' TERM; (setsid sleep 777 &); echo begun; sleep 777`)
		begun = stdout == "begun\n"
		if code != 124 || !strings.Contains(stderr, "timed out") || !begun && seconds > 60 {
			t.Fatalf("got %q, %q, exit code %d", stdout, stderr, code)
		}
	}
	testhost.Eventually(t, "the daemon has gone", func() bool { return !strings.Contains(c.Sh(t, s, "ps"), "sleep 777") })
	c.expect(0, "ps timed --all", "timed out")
	if _, stderr, code := c.run("", "exec", "timed", "--timeout", "1h", "--", "sh", "-c", `kill -9 $$`); code != 137 || stderr != "" {
		t.Errorf("killed in time: got %q, exit code %d", stderr, code)
	}
	c.expect(125, "exec timed --timeout soon -- true", "not a positive duration")
}

func TestShell(t *testing.T) {
	s := newTerminal(t).session("shell", nil)
	// open returns a shell at its prompt, and checks at the end that the terminal is as it was.
	open := func(t *testing.T, args ...string) *running {
		shell := newTerminal(t).startInTerminal(args...)
		shell.await(`# `)
		flags := func() uint32 {
			return testhost.Must(unix.IoctlGetTermios(int(shell.tty.Fd()), unix.TCGETS))(t).Lflag & (unix.ECHO | unix.ICANON | unix.ISIG)
		}
		if flags() != 0 {
			t.Error("the terminal is not raw")
		}
		t.Cleanup(func() {
			if flags() != unix.ECHO|unix.ICANON|unix.ISIG {
				t.Error("the terminal was left raw")
			}
		})
		return shell
	}

	t.Run("resizes, interrupts and exits with its code", func(t *testing.T) {
		shell := open(t, "shell", "shell")
		shell.press("sh -c 'while stty size; do sleep 0.2; done'\r")
		shell.await(`30 100`)
		shell.resize(41, 133)
		shell.await(`41 133`)
		shell.press("\x03")
		shell.await(`(?s)41 133.*# `)
		shell.press("exit 9\r")
		shell.expectExit(9)
	})

	t.Run("hangs up on a signal", func(t *testing.T) {
		shell := open(t, "shell", "shell")
		shell.signal(syscall.SIGTERM)
		shell.expectExit(129)
		testhost.Eventually(t, "the shell has ended", func() bool { return len(asJSON[[]api.Command](newTerminal(t), "ps shell")) == 0 })
	})

	t.Run("is left and joined again when detached", func(t *testing.T) {
		c := newTerminal(t)
		id := strings.TrimSpace(c.expect(0, "exec shell -dt -- sh"))
		first := open(t, "attach", "shell", id)
		first.press("kept=7; echo set$kept\r")
		first.await(`set7`)
		first.press("~.")
		first.expectExit(130)
		second := open(t, "attach", "shell", id[:12])
		second.press("exit $kept\r")
		second.expectExit(7)
	})

	t.Run("reads a script when it has no terminal", func(t *testing.T) {
		if stdout, stderr, code := newTerminal(t).run("tty -s || echo plain\n", "shell", "shell"); stdout != "plain\n" || code != 0 {
			t.Errorf("got %q, %q, exit code %d", stdout, stderr, code)
		}
	})

	t.Run("delivers all that a terminal's command wrote", func(t *testing.T) {
		if stdout := newTerminal(t).expect(0, "exec shell -tn -- seq 3000"); strings.Count(stdout, "\r\n") != 3000 {
			t.Errorf("got %d lines", strings.Count(stdout, "\n"))
		}
	})

	t.Run("restores the terminal when the session stops", func(t *testing.T) {
		shell := open(t, "shell", "shell")
		newTerminal(t).expect(0, "session delete --purge "+s.ID)
		shell.expectExit(125)
		shell.await(`was deleted`)
	})
}

func TestResultsWaitForReadersThatComeLate(t *testing.T) {
	c := newTerminal(t)
	s := c.session("busy", nil)
	var ids []string
	for i := range 150 { // more than the guest remembers once they have been read
		create := api.CommandCreate{Command: []string{"echo", fmt.Sprint(i)}}
		ids = append(ids, testhost.Must(c.Client.StartCommand(t.Context(), s.ID, create))(t).ID)
	}
	for i, id := range ids {
		output := testhost.Must(c.Client.Output(t.Context(), s.ID, id, 0))(t)
		if len(output.Chunks) != 1 || string(output.Chunks[0].Data) != fmt.Sprintln(i) {
			t.Fatalf("command %d gave %+v", i, output)
		}
	}
}

func TestCommandsOutliveCheckpointsSuspendsAndRestarts(t *testing.T) {
	c := terminal{Host: testhost.StartWith(t, testhost.Builtin), t: t}
	s := c.session("job", nil)
	const steps = `i=0; while :; do i=$((i+1)); echo step$i; until [ -e /tmp/go$i ]; do sleep 0.1; done; done`
	stdout, _, _ := c.run("", "exec", "job", "--detach", "--", "sh", "-c", steps)
	id := strings.TrimSpace(stdout)

	first := c.start("attach", "job", id)
	first.await(`step1`)
	first.signal(os.Interrupt)
	first.expectExit(130)
	c.Checkpoint(t, s)
	c.expect(0, "session suspend job")
	c.expect(0, "session resume job")
	c.expect(0, "ps job", id, "detached", "root")

	second := c.start("attach", "job", id)
	attached := c.start("exec", "job", "--", "sh", "-c", `echo before; until [ -e /tmp/go1 ]; do sleep 0.1; done; echo after; exit 3`)
	second.await(`step1`)
	attached.await(`before`)
	c.Stop(syscall.SIGKILL)
	c.Restart(t)
	c.Sh(t, s, "touch /tmp/go1")
	attached.expectExit(3)
	second.await(`step2`)
	c.expect(1, "kill job -s LOUD "+id, "not a signal")
	c.expect(0, "kill job -s 15 "+id, "Sent SIGTERM")
	second.expectExit(143)
	if attached.output() != "before\nafter\n" || second.output() != "step1\nstep2\n" {
		t.Errorf("output was lost or repeated: %q, %q", attached.output(), second.output())
	}
	c.expect(0, "kill job "+id, "already exited 143")
	c.expect(1, "kill job cmd_none", "no command")
}

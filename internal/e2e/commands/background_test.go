package commands

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// workload starts a session whose workload prints awkward text, and then serves on its loopback.
func (c terminal) workload(name string, limits api.Limits) *api.Session {
	c.t.Helper()
	spec := c.WorkloadSpec(c.t, 256, 0)
	spec.Start = []string{"sh", "-c", `printf '\033[32mgreen\033[0m\té\r\n\033]0;title\007\n'; echo complaint >&2; exec workload serve 0`}
	template := c.Template(c.t, "workload", spec)
	return c.Session(c.t, api.SessionCreate{Naming: api.Naming{Name: name}, TemplateID: template.ID, Limits: limits})
}

// running is a cairn in the background.
type running struct {
	*exec.Cmd
	t *testing.T
	// keyboard and tty are the two ends of its terminal, if it has one.
	keyboard, tty *os.File

	mu      sync.Mutex
	printed bytes.Buffer
}

func (r *running) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.printed.Write(p)
}

func (r *running) output() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.printed.String()
}

func (c terminal) start(args ...string) *running {
	r := &running{Cmd: c.command(args...), t: c.t}
	r.Stdout, r.Stderr = r, r
	return r.launch()
}

func (c terminal) startInTerminal(args ...string) *running {
	r := &running{Cmd: c.command(args...), t: c.t}
	var err error
	if r.keyboard, r.tty, err = pty.Open(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		r.tty.Close()
		r.keyboard.Close()
	})
	r.resize(30, 100)
	r.Stdin, r.Stdout, r.Stderr = r.tty, r.tty, r.tty
	r.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go func() { _, _ = io.Copy(r, r.keyboard) }()
	return r.launch()
}

func (r *running) launch() *running {
	if err := r.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		_ = r.Wait()
		if r.t.Failed() {
			r.t.Logf("%q printed:\n%s", r.Args[1:], r.output())
		}
	})
	return r
}

func (r *running) resize(rows, columns uint16) {
	if err := pty.Setsize(r.keyboard, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *running) press(keys string) { testhost.Must(r.keyboard.WriteString(keys))(r.t) }

func (r *running) signal(s os.Signal) {
	if err := r.Process.Signal(s); err != nil {
		r.t.Fatal(err)
	}
}

// await returns the first match of a pattern in what is printed.
func (r *running) await(pattern string) (match string) {
	r.t.Helper()
	wanted := regexp.MustCompile(pattern)
	testhost.Eventually(r.t, "cairn prints "+pattern, func() bool {
		match = wanted.FindString(r.output())
		return match != ""
	})
	return match
}

func (r *running) expectExit(code int) {
	r.t.Helper()
	defer time.AfterFunc(testhost.Patience, func() { _ = r.Process.Kill() }).Stop()
	_ = r.Wait()
	if r.ProcessState.ExitCode() != code {
		r.t.Fatalf("ended with %s, want exit code %d", r.ProcessState, code)
	}
}

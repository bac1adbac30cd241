package jail

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// outside is what a test has set up beyond the jail.
type outside struct {
	File, Listener string
	PID            int
}

// attempts all succeed for root outside a jail.
var attempts = map[string]func(outside) error{
	"read a file":  func(o outside) error { _, err := os.ReadFile(o.File); return err },
	"go up":        func(o outside) error { _, err := os.ReadFile(workDir + "/../secret"); return err },
	"see the test": func(o outside) error { return unix.Kill(o.PID, 0) },
	"connect": func(o outside) error {
		conn, err := net.Dial("tcp", o.Listener)
		if err == nil {
			conn.Close()
		}
		return err
	},
	"change its root": func(outside) error { return unix.Chroot("/") },
	"mount": func(outside) error {
		return errors.Join(os.Mkdir(workDir+"/m", 0o700), unix.Mount("test", workDir+"/m", "tmpfs", 0, ""), unix.Unmount(workDir+"/m", unix.MNT_DETACH))
	},
	"make a namespace": func(outside) error {
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUTS}
		return cmd.Run()
	},
	"take too much memory": func(outside) error {
		memory, err := unix.Mmap(-1, 0, maxMemory+maxMemory/4, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
		if err == nil {
			err = unix.Munmap(memory)
		}
		return err
	},
}

var workDir = "/work"

// succeeding returns the attempts that succeed.
func succeeding(o outside) (names []string) {
	for name, attempt := range attempts {
		if attempt(o) == nil {
			names = append(names, name)
		}
	}
	return names
}

var probing = NewTask("jail-test-probe", func(input io.Reader, output io.Writer) error {
	var o outside
	if err := json.NewDecoder(input).Decode(&o); err != nil {
		return err
	}
	_, err := fmt.Fprint(output, strings.Join(succeeding(o), ", "))
	return errors.Join(err, exec.Command("true").Run(), os.WriteFile(workDir+"/made", nil, 0o600))
})

// waiting starts a program that echoes its input.
var waiting = NewTask("jail-test-wait", func(input io.Reader, output io.Writer) error {
	cmd := exec.Command("cat")
	cmd.Stdin, cmd.Stdout = input, output
	return cmd.Run()
})

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newView(t *testing.T, program string) (view View, dir string) {
	path, err := exec.LookPath(program)
	dir = filepath.Join(t.TempDir(), "work")
	check(t, err, os.Mkdir(dir, 0o700))
	return View{Root: t.TempDir(), Writable: map[string]string{"/work": dir}, Programs: []string{path}}, dir
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func TestTaskReachesNothingButItsOwnFiles(t *testing.T) {
	view, dir := newView(t, "true")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	o := outside{File: filepath.Join(dir, "../secret"), Listener: listener.Addr().String(), PID: os.Getpid()}
	check(t, os.WriteFile(o.File, nil, 0o600))

	workDir = dir
	if free := succeeding(o); len(free) != len(attempts) {
		t.Fatalf("with no jail, only these succeed: %q", free)
	}
	input, feed := pipe(t)
	var escapes bytes.Buffer
	check(t, os.Remove(dir+"/m"), json.NewEncoder(feed).Encode(o), probing.Run(t.Context(), view, input, &escapes))
	if escapes.Len() > 0 {
		t.Errorf("the task could: %s", &escapes)
	}
	check(t, os.Remove(dir+"/made"))
}

// processesWith finds those that have a file as their standard input.
func processesWith(t *testing.T, input *os.File) (dirs []string) {
	want, err := input.Stat()
	links, globErr := filepath.Glob("/proc/[0-9]*/fd/0")
	check(t, err, globErr)
	for _, link := range links {
		if target, _ := os.Readlink(link); target == fmt.Sprintf("pipe:[%d]", want.Sys().(*syscall.Stat_t).Ino) {
			dirs = append(dirs, strings.TrimSuffix(link, "/fd/0"))
		}
	}
	return dirs
}

func TestTaskAndItsProgramsHaveFewPrivilegesAndEndWithTheContext(t *testing.T) {
	view, _ := newView(t, "cat")
	input, feed := pipe(t)
	echo, output := pipe(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	done := make(chan error, 1)
	go func() {
		defer output.Close()
		done <- waiting.Run(ctx, view, input, output)
	}()
	_, err := feed.WriteString("\n")
	check(t, err)
	if _, err := bufio.NewReader(echo).ReadByte(); err != nil {
		t.Fatal(<-done)
	}

	processes := processesWith(t, input)
	if len(processes) != 2 {
		t.Fatalf("the task and its program are %q", processes)
	}
	for _, dir := range processes {
		status, statusErr := os.ReadFile(dir + "/status")
		mounts, err := os.ReadFile(dir + "/mounts")
		check(t, err, statusErr)
		if !bytes.Contains(status, []byte("CapPrm:\t000000008824001b\n")) {
			t.Errorf("it has other capabilities:\n%s", status)
		}
		for line := range strings.Lines(string(mounts)) {
			fields := strings.Fields(line)
			path, options := fields[1], fields[3]
			if (path == "/work") != strings.HasPrefix(options, "rw") || !strings.HasPrefix(path, "/dev/") && !strings.Contains(options, "nodev") {
				t.Errorf("it has the mount %s", line)
			}
		}
	}

	cause := errors.New("deleted")
	cancel(cause)
	if err := <-done; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if left := processesWith(t, input); len(left) > 0 {
		t.Errorf("%q still run", left)
	}
}

func TestTaskEndsWithTheProcessThatRanIt(t *testing.T) {
	const variable = "JAIL_TEST_VIEW"
	if text := os.Getenv(variable); text != "" {
		var view View
		check(t, json.Unmarshal([]byte(text), &view), waiting.Run(t.Context(), view, os.Stdin, os.Stdout))
		return
	}
	view, _ := newView(t, "cat")
	text, err := json.Marshal(view)
	check(t, err)
	input, feed := pipe(t)
	echo, output := pipe(t)
	parent := exec.Command("/proc/self/exe", "-test.run", t.Name())
	parent.Env, parent.Stdin, parent.Stdout = append(os.Environ(), variable+"="+string(text)), input, output
	check(t, parent.Start(), output.Close())
	_, err = feed.WriteString("running\n")
	check(t, err)
	lines := bufio.NewReader(echo)
	if line, err := lines.ReadString('\n'); line != "running\n" {
		t.Errorf("the task said %q, %v", line, err)
	}
	check(t, parent.Process.Kill())
	_ = parent.Wait() // it was killed
	// The pipe ends once the task and its program have.
	check(t, echo.SetReadDeadline(time.Now().Add(2*time.Minute)))
	_, err = io.Copy(io.Discard, lines)
	check(t, err)
}

// Package jail runs a part of this program in a process that can see only the files that it is given.
//
// The process has its own mount, PID, network, IPC and UTS namespaces, and a
// root that is read-only. It is still the user root, because it must give files
// any owner, mode and extended attribute. It has only the capabilities for
// that, and only the system calls that work on files and on itself.
package jail

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// A Task is a function that can be run in a jail.
type Task struct{ name string }

// NewTask must be called as a package is initialised, with a name of its own. In a
// process that was started for the task it enters the jail, calls run, and exits.
func NewTask(name string, run func(input io.Reader, output io.Writer) error) Task {
	if len(os.Args) != 2 || os.Args[0] != name {
		return Task{name}
	}
	var p plan
	err := json.Unmarshal([]byte(os.Args[1]), &p)
	if err == nil {
		err = p.enter()
	}
	if err == nil {
		err = run(os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
	return Task{}
}

// A View is what a task can see.
type View struct {
	// Root is an empty directory. The jail is mounted on it, for the task alone.
	Root string
	// Writable maps paths in the jail to the host's files and directories. No
	// device or program under them works.
	Writable map[string]string
	// Programs are the paths of those that the task finds on its PATH.
	Programs []string
}

// Run runs the task to its end. It is killed, with all that it has started, when ctx
// or this process ends. What it writes to output is as little to be trusted as its input.
func (t Task) Run(ctx context.Context, view View, input *os.File, output io.Writer) error {
	p, err := newPlan(ctx, view)
	if err != nil {
		return err
	}
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	var said firstBytes
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Dir = []string{t.name, string(text)}, []string{"GOMAXPROCS=2"}, "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, &said
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		Setsid:     true,
		Pdeathsig:  syscall.SIGKILL,
	}
	done := make(chan error)
	go func() {
		// A child has the capabilities of the thread that starts it, and dies with that
		// thread. This one is never unlocked, so nothing else runs on it.
		runtime.LockOSThread()
		err := limitCapabilities()
		if err == nil {
			err = cmd.Run()
		}
		done <- err
	}()
	err = <-done
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case bytes.Contains(said, []byte("out of memory")), bytes.Contains(said, []byte("cannot allocate memory")):
		return fmt.Errorf("it needs more than the %d MiB of memory that its jail allows", maxMemory>>20)
	case len(said) > 0:
		line, _, _ := strings.Cut(string(said), "\n")
		err = errors.New(line)
	}
	return fmt.Errorf("its jail failed: %w", err)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const limit = 1024
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}

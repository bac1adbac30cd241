// Package once is `cairn-guest once KEY -- COMMAND`, which runs a command at most
// once per ledger and otherwise replays its output and exit code. It covers the
// effects that the gateway cannot read, such as those of a database client.
//
// There are two processes. The one that the user starts only supervises. Its
// child, the runner, asks the ledger, runs the command and reports the result. A
// snapshot may catch a runner at any point, with leave to run, so every restore
// kills the runners and all below them before the workload thaws. The supervisor
// then starts another, which is answered from the ledger.
package once

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// The exit codes that are not the command's own, as a shell would give them.
const (
	exitUsage     = 2
	exitCairn     = 125
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

const (
	// runnerEnv marks a runner, and names the file that it locks.
	runnerEnv = "CAIRN_ONCE_RUNNER"
	// messagesFD is where a runner speaks for itself, apart from the command.
	messagesFD = 3
	// outputGrace is how long a finished command's children may go on writing.
	outputGrace = 2 * time.Second

	usage = "usage: cairn-guest once KEY -- COMMAND [ARGUMENT...]"
)

// Tests replace these.
var (
	runnersDir = "/run/cairn/once"
	apiAddress = api.GuestAPIAddress + ":80"
)

// Main takes the arguments after "once", and returns the exit code: the
// command's, or 125 if Cairn could not tell whether to run it.
func Main(args []string) int {
	if len(args) < 3 || args[0] == "" || args[1] != "--" {
		fmt.Fprintln(os.Stderr, usage)
		return exitUsage
	}
	if lock := os.Getenv(runnerEnv); lock != "" {
		syscall.CloseOnExec(messagesFD)
		r := runner{request: api.OnceRequest{Key: args[0], Command: args[2:]}, messages: os.NewFile(messagesFD, "messages")}
		return r.main(lock)
	}
	code, err := supervise(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cairn-guest once:", err)
		return exitCairn
	}
	return code
}

func supervise(args []string) (int, error) {
	// Only the agent makes the directory. In one of a container's own, a restore
	// would not find the runner, and the command would carry on in every fork.
	lock, err := os.CreateTemp(runnersDir, "")
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%[1]s is missing: in a container, mount the guest's with `-v %[1]s:%[1]s`", runnersDir)
	} else if err != nil {
		return 0, err
	}
	defer func() { _, _ = lock.Close(), os.Remove(lock.Name()) }()
	stdout, stderr := &resumed{to: os.Stdout}, &resumed{to: os.Stderr}
	for {
		stdout.at, stderr.at = 0, 0
		child := exec.Command("/proc/self/exe", append([]string{"once"}, args...)...)
		child.Env, child.ExtraFiles = append(os.Environ(), runnerEnv+"="+lock.Name()), []*os.File{os.Stderr}
		child.Stdin, child.Stdout, child.Stderr = os.Stdin, stdout, stderr
		status, err := run(child)
		if err != nil || !status.Signaled() || status.Signal() != syscall.SIGKILL {
			return exitCode(status), err
		}
	}
}

// run passes on to a process the signals that ask this one to stop. Its error
// means that the process did not start.
func run(child *exec.Cmd) (syscall.WaitStatus, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer func() { signal.Stop(signals); close(signals) }()
	child.WaitDelay = outputGrace
	if err := child.Start(); err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			_ = child.Process.Signal(s) // it may have ended already
		}
	}()
	_ = child.Wait() // the status says all that matters
	status, _ := child.ProcessState.Sys().(syscall.WaitStatus)
	return status, nil
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return exitSignalled + int(status.Signal())
	}
	return status.ExitStatus()
}

// resumed passes over what an earlier runner wrote, so that a replay carries on
// from where the interrupted command stopped.
type resumed struct {
	to        io.Writer
	at, shown int
}

func (r *resumed) Write(p []byte) (int, error) {
	fresh := p[min(len(p), r.shown-r.at):]
	r.at += len(p)
	r.shown = max(r.shown, r.at)
	_, err := r.to.Write(fresh)
	return len(p), err
}

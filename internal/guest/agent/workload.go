package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// workload is the cgroup that holds every process but the agent.
type workload struct {
	// freezer and events are its files cgroup.freeze and cgroup.events.
	freezer, events int
	starter         *starter

	// mu makes starting and freezing exclude each other. A child that is frozen
	// before its exec would block this whole process.
	mu     sync.Mutex
	frozen bool
	thawed guest.Capture
	onExit map[int]func(code int) // called with mu held
	trees  int
	// spent is the trees whose commands have ended, but perhaps not their children.
	spent []tree
}

func newWorkload() (*workload, error) {
	if err := makeWorkloadCgroup(); err != nil {
		return nil, err
	}
	// The kernel's default suits neither a package manager nor an agent with hundreds of commands.
	if err := syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1 << 16, Max: 1 << 20}); err != nil {
		return nil, fmt.Errorf("raise the limit on open files: %w", err)
	}
	starter, err := newStarter()
	if err != nil {
		return nil, err
	}
	w := &workload{starter: starter, onExit: map[int]func(int){}}
	var freezerErr, eventsErr error
	w.freezer, freezerErr = keepOpen(workloadCgroup+"/cgroup.freeze", unix.O_WRONLY)
	w.events, eventsErr = keepOpen(workloadCgroup+"/cgroup.events", unix.O_RDONLY)
	if err := errors.Join(freezerErr, eventsErr, limitWorkload()); err != nil {
		return nil, err
	}
	// Go would exit on these, and a guest whose PID 1 exits is lost. They are
	// caught rather than ignored, as children would inherit the ignoring.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
	go func() {
		for range signals {
			w.reap()
		}
	}()
	return w, nil
}

// tree is the cgroup of one command. Unlike a process group, it holds daemons too.
type tree string

func (t tree) kill() error {
	return setCgroup(string(t), "cgroup.kill", "1")
}

// start runs a program in a session and a tree of its own.
func (w *workload) start(path string, argv []string, attr *syscall.ProcAttr, onExit func(code int)) (pid int, _ tree, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.frozen {
		return 0, "", errors.New("the workload is frozen")
	}
	// Only an empty cgroup can be removed.
	w.spent = slices.DeleteFunc(w.spent, func(t tree) bool { return unix.Rmdir(string(t)) == nil })
	w.trees++
	t := tree(fmt.Sprintf("%s/command-%d", workloadCgroup, w.trees))
	if err := os.Mkdir(string(t), 0o755); err != nil {
		return 0, "", err
	}
	cgroup, err := unix.Open(string(t), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(cgroup)
		attr.Sys.Setsid, attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, true, cgroup
		w.starter.do(func() { pid, err = syscall.ForkExec(path, argv, attr) })
	}
	if err != nil {
		w.spent = append(w.spent, t)
		return 0, "", err
	}
	w.onExit[pid] = func(code int) {
		w.spent = append(w.spent, t)
		go onExit(code)
	}
	return pid, t, nil
}

// reap collects every child that has ended, orphans included.
func (w *workload) reap() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		if onExit := w.onExit[pid]; onExit != nil {
			delete(w.onExit, pid)
			onExit(code)
		}
	}
}

// freezePatience bounds the wait for a process that is stuck in the kernel, as one
// is whose FUSE daemon was frozen first. It runs none of its own code before the
// thaw, since the kernel stops it on its way out.
const freezePatience = time.Second

// freeze returns once no process can run its own code, or a thaw has come.
func (w *workload) freeze(capture guest.Capture) error {
	if err := w.beginFreeze(capture); err != nil {
		return err
	}
	var events [128]byte
	for try, began := 1, time.Now(); ; try++ {
		// A process must run in order to stop. Most need only a turn, which costs less than a timer.
		const turns = 16
		if try <= turns {
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
		} else {
			time.Sleep(min(time.Duration(try-turns)*time.Millisecond, 50*time.Millisecond))
		}
		n, err := unix.Pread(w.events, events[:], 0)
		if err != nil || bytes.Contains(events[:n], []byte("frozen 1")) {
			return err
		}
		if !w.isFrozen() {
			return captureEnded(capture)
		}
		if try > turns && time.Since(began) > freezePatience {
			return nil
		}
	}
}

func (w *workload) isFrozen() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.frozen
}

func captureEnded(capture guest.Capture) error {
	return api.Errorf(api.CodeWrongState, "capture %s has already ended", capture.ID)
}

func (w *workload) beginFreeze(capture guest.Capture) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if capture == w.thawed {
		return captureEnded(capture)
	}
	w.frozen = true
	return w.setFreezer("1")
}

func (w *workload) thaw(capture guest.Capture) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.frozen, w.thawed = false, capture
	return w.setFreezer("0")
}

func (w *workload) setFreezer(value string) error {
	_, err := unix.Pwrite(w.freezer, []byte(value), 0)
	return err
}

// cpu returns the processor time that the workload has used.
func (*workload) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(filepath.Join(workloadCgroup, "cpu.stat"))
	if err != nil {
		return 0, err
	}
	var micros int64
	_, err = fmt.Sscanf(string(stat), "usage_usec %d", &micros)
	return time.Duration(micros) * time.Microsecond, err
}

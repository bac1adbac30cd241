package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const workloadCgroup = cgroupRoot + "/workload"

// workload is the cgroup that holds every process but the agent.
type workload struct {
	cgroup *os.File

	// mu makes starting and freezing exclude each other. A child that is frozen
	// before its exec would block this whole process.
	mu     sync.Mutex
	frozen bool
	thawed guest.Capture
	onExit map[int]func(code int)
}

func newWorkload() (*workload, error) {
	if err := os.Mkdir(workloadCgroup, 0o755); err != nil {
		return nil, err
	}
	cgroup, err := os.Open(workloadCgroup)
	if err != nil {
		return nil, err
	}
	w := &workload{cgroup: cgroup, onExit: map[int]func(int){}}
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

// start runs a program in a session of its own, and returns its PID.
func (w *workload) start(path string, argv []string, attr *syscall.ProcAttr, onExit func(code int)) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.frozen {
		return 0, errors.New("the workload is frozen")
	}
	attr.Sys.Setsid, attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, true, int(w.cgroup.Fd())
	pid, err := syscall.ForkExec(path, argv, attr)
	if err == nil {
		w.onExit[pid] = onExit
	}
	return pid, err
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
			go onExit(code)
		}
	}
}

// freeze returns once every process has stopped.
func (w *workload) freeze(ctx context.Context, capture guest.Capture) error {
	if err := w.beginFreeze(capture); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		events, err := os.ReadFile(filepath.Join(workloadCgroup, "cgroup.events"))
		if err != nil || bytes.Contains(events, []byte("frozen 1")) {
			return err
		}
	}
	return ctx.Err()
}

func (w *workload) beginFreeze(capture guest.Capture) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if capture == w.thawed {
		return api.Errorf(api.CodeWrongState, "capture %s has already ended", capture.ID)
	}
	w.frozen = true
	return setFreezer("1")
}

func (w *workload) thaw(capture guest.Capture) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.frozen, w.thawed = false, capture
	return setFreezer("0")
}

func setFreezer(value string) error {
	return os.WriteFile(filepath.Join(workloadCgroup, "cgroup.freeze"), []byte(value), 0)
}

// cpu returns the processor time that the workload has used.
func (*workload) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(filepath.Join(workloadCgroup, "cpu.stat"))
	if err != nil {
		return 0, err
	}
	var micros time.Duration
	_, err = fmt.Sscanf(string(stat), "usage_usec %d", &micros)
	return micros * time.Microsecond, err
}

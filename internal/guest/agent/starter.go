package agent

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// starter is the thread that starts every command, which inherits its view.
// There the workload's cgroup is the root of all cgroups. So those that a
// container runtime makes are frozen, limited and counted with the workload.
// Every other mount is shared with the agent, both ways.
type starter struct {
	calls chan func()
	done  chan struct{}
}

func newStarter() (*starter, error) {
	s := &starter{calls: make(chan func()), done: make(chan struct{})}
	entered := make(chan error)
	goOnOwnThread(func() {
		entered <- enterWorkloadView()
		for call := range s.calls {
			call()
			s.done <- struct{}{}
		}
	})
	if err := <-entered; err != nil {
		return nil, fmt.Errorf("make the workload's namespaces: %w", err)
	}
	return s, nil
}

// goOnOwnThread gives f a thread for good. That is never the main thread, whose
// namespaces /proc/1 shows as the agent's.
func goOnOwnThread(f func()) {
	placed := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			close(placed)
			f()
			return
		}
		goOnOwnThread(f) // which cannot get this thread while it is locked
		runtime.UnlockOSThread()
		close(placed)
	}()
	<-placed
}

// do calls f on the thread. Callers take turns.
func (s *starter) do(f func()) {
	s.calls <- f
	<-s.done
}

func enterWorkloadView() error {
	// A new cgroup namespace has its maker's cgroup as its root.
	if err := errors.Join(
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""),
		setCgroup(workloadCgroup, "cgroup.procs", "0"),
		unix.Unshare(unix.CLONE_NEWCGROUP|unix.CLONE_NEWNS),
		setCgroup(cgroupRoot, "cgroup.procs", "0"),
	); err != nil {
		return err
	}
	// An unmount below a shared mount would reach the agent's view too.
	return errors.Join(
		unix.Mount("", "/sys", "", unix.MS_PRIVATE, ""),
		unix.Unmount(cgroupRoot, 0),
		mount("cgroup2", cgroupRoot, "cgroup2", plainMount, ""),
		unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usualSlack), 0, 0, 0),
	)
}

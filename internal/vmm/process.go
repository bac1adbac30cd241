package vmm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

// process is a VMM. It has its own session and no tie to hostd's life.
type process struct {
	*os.Process
	exited chan struct{}
}

func startProcess(jail *Jail, argv []string, group cgroup.Group) (*process, error) {
	console, err := os.OpenFile(jail.console(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer console.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = jail.Root(), []string{}
	cmd.Stdout, cmd.Stderr = console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := group.Start(cmd); err != nil {
		return nil, err
	}
	// When the host runs out of memory, one VM must go before the pager, which all need.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", cmd.Process.Pid), []byte("500"), 0) // it may have exited
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the console says why
		close(p.exited)
	}()
	return p, nil
}

// findProcess returns the jail's VMM, or nil. It looks at the processes
// themselves, since a PID file could be missing or stale after a crash.
func findProcess(jail *Jail) (*process, error) {
	root, err := os.Stat(jail.Root())
	if err != nil {
		return nil, nil //nolint:nilerr // with no root there is no VMM
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && isVMM(pid, jail.ID, root) {
			return watchProcess(pid)
		}
	}
	return nil, nil
}

// isVMM knows a confined VMM by its root, which it cannot change, and one that
// is still starting by its working directory and its arguments.
func isVMM(pid int, id string, root os.FileInfo) bool {
	inJail := func(link string) bool {
		dir, err := os.Stat(fmt.Sprintf("/proc/%d/%s", pid, link))
		return err == nil && os.SameFile(dir, root)
	}
	if inJail("cwd") {
		if argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); slices.Contains(strings.Split(string(argv), "\x00"), id) {
			return true
		}
	}
	return inJail("root")
}

// watchProcess follows a process that is not this one's child.
func watchProcess(pid int) (*process, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("watch process %d: %w", pid, err)
	}
	handle, _ := os.FindProcess(pid) // it cannot fail on Linux
	p := &process{Process: handle, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		defer unix.Close(fd)
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	return p, nil
}

func (p *process) kill() {
	_ = p.Kill() // it may have exited already
	<-p.exited
}

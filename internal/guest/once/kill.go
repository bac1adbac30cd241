package once

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// makeRunnersDir makes a directory in which any user can enlist.
func makeRunnersDir() error {
	err := os.Mkdir(runnersDir, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(runnersDir, fs.ModeSticky|0o777)
}

// enlist makes this process and all below it known to KillInterrupted. The
// kernel names a lock's holder, so nobody can have another's process killed.
func enlist(path string) (release func(), err error) {
	// Processes that the command leaves behind stay below this one.
	if err := errors.Join(os.Unsetenv(runnerEnv), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	release = func() { _ = f.Close() }
	if err := unix.FcntlFlock(f.Fd(), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		release()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return release, nil
}

// Runners is the agent's view of the commands that run under `once`.
type Runners struct {
	// dir is their directory, kept open so that finding it empty takes little.
	dir int
}

// OpenRunners makes their directory, if need be. It needs root.
func OpenRunners() (*Runners, error) {
	if err := makeRunnersDir(); err != nil {
		return nil, err
	}
	dir, err := unix.Open(runnersDir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return &Runners{dir}, err
}

// none is false if in doubt, as when the directory has been removed.
func (r *Runners) none() bool {
	var entries [1024]byte
	if _, err := unix.Seek(r.dir, 0, unix.SEEK_SET); err != nil {
		return false
	}
	n, err := unix.Getdents(r.dir, entries[:])
	if err != nil {
		return false
	}
	_, found, _ := unix.ParseDirent(entries[:n], 1, nil)
	return found == 0
}

// KillInterrupted kills every command that was running when the snapshot was
// taken. Call it on each restore, while the workload is frozen, so that no
// process can start another meanwhile.
func (r *Runners) KillInterrupted() error {
	if r.none() {
		return nil
	}
	if err := makeRunnersDir(); err != nil {
		return err
	}
	entries, err := os.ReadDir(runnersDir)
	if err != nil {
		return err
	}
	var doomed []int
	for _, entry := range entries {
		if pid := lockHolder(filepath.Join(runnersDir, entry.Name())); pid > 1 {
			doomed = append(doomed, pid)
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	children, err := processTree()
	for i := 0; i < len(doomed); i++ {
		doomed = append(doomed, children[doomed[i]]...)
		if failed := unix.Kill(doomed[i], unix.SIGKILL); failed != nil && !errors.Is(failed, unix.ESRCH) {
			err = errors.Join(err, fmt.Errorf("kill process %d: %w", doomed[i], failed))
		}
	}
	return err
}

// lockHolder returns 0 for anything but a file that a runner has locked.
func lockHolder(path string) int {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Close(fd) }()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return 0
	}
	return int(lock.Pid)
}

// processTree returns the children of every process.
func processTree() (map[int][]int, error) {
	entries, err := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The name may hold anything, so count from its closing bracket: state, parent.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // the process may be gone
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], pid)
		}
	}
	return children, err
}

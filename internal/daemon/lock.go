package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// lockedError names the process that holds a data directory.
type lockedError struct {
	dir string
	pid int
}

func (e *lockedError) Error() string {
	return fmt.Sprintf("another hostd (process %d) is using %s: stop it, or pass a different --data-dir", e.pid, e.dir)
}

// lockDataDir makes dir if need be, and holds it until the file is closed. It uses a POSIX lock, which
// children do not inherit and whose holder can be asked for.
func lockDataDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for err == nil {
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		err = unix.FcntlFlock(file.Fd(), unix.F_SETLK, &lock)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
			if err == nil && lock.Type != unix.F_UNLCK {
				err = &lockedError{dir: dir, pid: int(lock.Pid)}
			}
		}
	}
	file.Close()
	return nil, err
}

// lockPlace names dir's lock on this boot of this machine. Whoever holds that
// lock knows that no other hostd runs in the same place.
func lockPlace(dir string) (string, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	info, err := os.Stat(filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%s/%d/%d", bytes.TrimSpace(boot), stat.Dev, stat.Ino), nil
}

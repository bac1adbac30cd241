package pager

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	mountName = "mnt"

	// readAhead is what the kernel fetches around each fault on a mapped file.
	readAhead = 64 << 10

	// maxBackground bounds the page faults and the write-back that the pager has in hand. The
	// rest wait in the kernel. Each write takes a buffer of 1 MiB, however small it is.
	// go-fuse's own bound on those would let disks that wait for space stop every request.
	maxBackground = 64
)

// lockDir claims a pager's directory until the returned file is closed.
func lockDir(dir string) (*os.File, error) {
	f, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrAlreadyRunning
		}
		return nil, err
	}
	return f, nil
}

// unlockDir does not leave it to Close: a child being forked may share the descriptor.
func unlockDir(lock *os.File) error {
	return errors.Join(unix.Flock(int(lock.Fd()), unix.LOCK_UN), lock.Close())
}

// unmount removes whatever is mounted in a pager's directory. Forcing cuts off the
// files that are still open, or bound elsewhere, which would keep the connection alive.
func unmount(dir string) error {
	path := filepath.Join(dir, mountName)
	for {
		err := unix.Unmount(path, unix.MNT_FORCE|unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if err != nil {
			return &fs.PathError{Op: "unmount", Path: path, Err: err}
		}
	}
}

// mount returns a server that is not serving yet.
func mount(dir string, t *table, log *slog.Logger) (*fuse.Server, error) {
	path := filepath.Join(dir, mountName)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	server, err := fuse.NewServer(&fileSystem{fuse.NewDefaultRawFileSystem(), t}, path, &fuse.MountOptions{
		Name:                     "cairn",
		FsName:                   "cairn",
		DirectMountStrict:        true,
		AllowOther:               true,
		Options:                  []string{"default_permissions"},
		MaxWrite:                 1 << 20,
		MaxReadAhead:             readAhead,
		MaxBackground:            maxBackground,
		ExplicitDataCacheControl: true,
		DisableXAttrs:            true,
		DisableReadDirPlus:       true,
		DisableSplice:            true,
		Logger:                   slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
	if err != nil {
		return nil, fmt.Errorf("mount %s (this needs root and /dev/fuse): %w", path, err)
	}
	if err := allowDirtyPages(path); err != nil {
		log.Warn("the kernel will throttle writes to guest memory", "error", err)
	}
	return server, nil
}

// allowDirtyPages lifts the kernel's limit of 1% of all dirty pages for a FUSE mount.
func allowDirtyPages(path string) error {
	// DONT_SYNC sends no request. A process that waits on its own mount cannot be killed.
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, 0, &stat); err != nil {
		return err
	}
	return os.WriteFile(fmt.Sprintf("/sys/class/bdi/%d:%d/max_ratio", stat.Dev_major, stat.Dev_minor), []byte("100"), 0)
}

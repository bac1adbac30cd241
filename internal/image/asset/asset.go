// Package asset fills directories that every process on a machine shares, so
// that each is whole or absent.
package asset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Ensure does nothing if good reports true. Otherwise it calls fill with two
// empty directories, then moves dest to path in place of whatever was there, and
// discards scratch. Callers take turns, across processes, so only one of them
// does the work. If fill fails, path is unchanged.
func Ensure(ctx context.Context, path string, good func() bool, fill func(dest, scratch string) error) error {
	if good() {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); err != nil {
		if err := mkdirs(parent); err != nil {
			return err
		}
	}
	locked, err := lock(ctx, parent)
	if err != nil {
		return err
	}
	defer locked.Close()
	if good() {
		return nil
	}

	// The name is fixed so that the remains of a killed run are cleared by the next.
	stage := filepath.Join(parent, ".staging")
	if err := os.RemoveAll(stage); err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	dest, scratch := filepath.Join(stage, "dest"), filepath.Join(stage, "scratch")
	if err := mkdirs(stage, dest, scratch); err != nil {
		return err
	}
	if err := fill(dest, scratch); err != nil {
		return err
	}
	if err := unix.Syncfs(int(locked.Fd())); err != nil {
		return fmt.Errorf("sync %s: %w", parent, err)
	}
	if err := os.Rename(path, filepath.Join(stage, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(dest, path)
}

// WriteFile is os.WriteFile without the umask: VMMs that have given up root
// still read assets.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.WriteFile(path, data, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

func mkdirs(paths ...string) error {
	for _, path := range paths {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// lock waits for the lock on a directory, which closing the file releases.
func lock(ctx context.Context, dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
}

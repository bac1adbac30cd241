package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// A directory holds the store's objects as files. It keeps no file open, so a
// deletion is seen at once.
type directory string

// openDirectory makes the subdirectories that must not need space once the disk is full.
func openDirectory(path string, subs ...string) (directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	for _, sub := range subs {
		if err := os.MkdirAll(filepath.Join(path, sub), 0o700); err != nil {
			return "", err
		}
	}
	return directory(path), nil
}

func (d directory) path(name string) string { return string(d) + "/" + name }

// explain tells an object that is gone from a whole store that is, as when its
// file system is not mounted. Only the first wraps [fs.ErrNotExist].
func (d directory) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, statErr := os.Stat(d.path(formatName)); statErr != nil {
			return fmt.Errorf("%w: %s", errUnreachable, statErr.Error())
		}
	}
	return err
}

func (d directory) open(ctx context.Context, name string) (*os.File, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := openFile(d.path(name), unix.O_RDONLY)
	return f, d.explain(err)
}

// openFile spares the five system calls that os.Open spends on trying to poll a file.
func openFile(path string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func (d directory) readAt(ctx context.Context, name string, p []byte, offset int64) error {
	f, err := d.open(ctx, name)
	if err != nil {
		return err
	}
	defer f.Close()
	return readFull(f, p, offset)
}

func (d directory) tail(ctx context.Context, name string, n int64) ([]byte, int64, error) {
	f, err := d.open(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	p := make([]byte, min(n, info.Size()))
	return p, info.Size(), readFull(f, p, info.Size()-int64(len(p)))
}

func readFull(f *os.File, p []byte, offset int64) error {
	_, err := f.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (d directory) list(ctx context.Context, prefix string) (objects []object, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	sub, start, _ := strings.Cut(prefix, "/")
	entries, err := os.ReadDir(d.path(sub))
	err = d.explain(err)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name(), start)
		if !ok {
			continue
		}
		switch info, err := entry.Info(); {
		case err == nil:
			objects = append(objects, object{name, info.Size()})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return objects, nil
}

func (d directory) remove(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := d.explain(os.Remove(d.path(name))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d directory) put(ctx context.Context, name string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := d.path(name)
	parent, err := os.Open(filepath.Dir(path))
	err = d.explain(err)
	if errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), syncDirectory(string(d)))
		if err == nil {
			parent, err = os.Open(filepath.Dir(path))
		}
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := writeWhole(path, data); err != nil {
		return err
	}
	return parent.Sync()
}

// release lets the kernel reuse the memory that caches an object.
func (d directory) release(name string) {
	if f, err := openFile(d.path(name), unix.O_RDONLY); err == nil {
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // it is only advice
		f.Close()
	}
}

func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// writeWhole prefers a file with no name, which a killed writer cannot leave behind.
func writeWhole(path string, data []byte) error {
	f, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if errors.Is(err, errors.ErrUnsupported) {
		return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	source := "/proc/self/fd/" + strconv.Itoa(int(f.Fd()))
	err = unix.Linkat(unix.AT_FDCWD, source, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "link", Path: path, Err: err}
	}
	// Without a journal, the new link count is durable only after this.
	return f.Sync()
}

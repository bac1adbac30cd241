package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

const (
	formatName = "format"
	packsDir   = "packs"
	damagedDir = "damaged"
	copiesDir  = "copies"
)

var errUnreachable = errors.New("the store is unreachable")

// A directory holds the store's objects as files. It offers only what an object
// store does too: whole writes, ranged reads, listing and removal. It keeps no
// file open, so a deletion is seen at once.
type directory string

func openDirectory(path string) (directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	for _, sub := range []string{packsDir, damagedDir, copiesDir} {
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
	// os.Open would spend five more system calls on trying to poll the file.
	path := d.path(name)
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, d.explain(&fs.PathError{Op: "open", Path: path, Err: err})
		}
	}
}

// readAt fills p, or returns [io.ErrUnexpectedEOF] if the object ends first.
func (d directory) readAt(ctx context.Context, name string, p []byte, offset int64) error {
	f, err := d.open(ctx, name)
	if err != nil {
		return err
	}
	defer f.Close()
	return readFull(f, p, offset)
}

// tail returns up to n bytes from the end of an object, and the object's size.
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

// list returns the sorted names in one of the store's subdirectories.
func (d directory) list(ctx context.Context, sub string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(d.path(sub))
	if err = d.explain(err); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

func (d directory) remove(name string) error { return os.Remove(d.path(name)) }

// put makes an object appear whole and durable. A name always has the same
// content, so it is no error if the object exists.
func (d directory) put(ctx context.Context, name string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := d.path(name)
	parent, err := os.Open(filepath.Dir(path))
	if err = d.explain(err); errors.Is(err, fs.ErrNotExist) {
		// Some backup tools leave out empty directories.
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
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

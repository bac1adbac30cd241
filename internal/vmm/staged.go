package vmm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// FileStaged is where a VMM may put changed memory in place of FileChanges, to
// which each write is a round trip to the pager. It is a sparse file in the
// jail's own tmpfs, in which a hole means "unchanged".
const FileStaged = "staged"

// CanStage reports whether a jail's tmpfs keeps holes to the page. With huge
// pages it would fill them, and unchanged memory would pass for zeros.
func CanStage() bool {
	setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/shmem_enabled")
	return errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Contains(setting, []byte("[force]"))
}

// Unlink removes one of the jail's files, if it exists.
func (j *Jail) Unlink(name string) error {
	if err := unix.Unlink(j.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "unlink", Path: j.path(name), Err: err}
	}
	return nil
}

// unstage moves FileStaged, if there is one, into FileChanges. If it is cut short, it can be repeated.
func (j *Jail) unstage() error {
	staged, err := j.Open(FileStaged)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer staged.Close()
	changes, err := j.open(FileChanges, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(copyData(changes, staged), changes.Close()); err != nil {
		return fmt.Errorf("take the changed memory: %w", err)
	}
	return j.Unlink(FileStaged)
}

// copyData copies all but the holes, each part to the offset that it had.
func copyData(to io.WriterAt, from *os.File) error {
	buf := make([]byte, 1<<20)
	for end := int64(0); ; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err == nil {
			end, err = from.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.CopyBuffer(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, end-start), buf)
		}
		if err != nil {
			return err
		}
	}
}

package rootfs

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func (t *Tree) formatted() string { return filepath.Join(t.scratch, "disk") }

// Format turns the tree's files into an ext4 filesystem, beside them in staging.
// It does not go straight to a VM's disk because mke2fs writes one block at a
// time, and there each write is a round trip to the pager.
func (t *Tree) Format(ctx context.Context) error {
	if err := errors.Join(os.WriteFile(t.formatted(), nil, 0o600), os.Truncate(t.formatted(), t.diskBytes)); err != nil {
		return err
	}
	if err := t.contents.Format(ctx, t.formatted()); err != nil {
		return err
	}
	return os.RemoveAll(t.contents.Root)
}

// Bytes is about how much CopyTo writes.
func (t *Tree) Bytes() int64 { return t.contents.Bytes }

// CopyTo writes what Format made to disk, a file of Options.DiskBytes zeros. It skips holes.
func (t *Tree) CopyTo(ctx context.Context, disk string) error {
	from, err := os.Open(t.formatted())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(disk, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer to.Close()
	buffer := make([]byte, mib)
	for end := int64(0); ; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return to.Close()
		}
		if err == nil {
			end, err = from.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.CopyBuffer(io.NewOffsetWriter(to, start), interruptible{ctx, io.NewSectionReader(from, start, end-start)}, buffer)
		}
		if err != nil {
			return err
		}
	}
}

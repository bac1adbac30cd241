// Package rootfs turns container images and root filesystem archives into disks.
//
// An image is unpacked into a directory that only root can enter, and mke2fs
// copies that to the disk, which is never mounted. Nothing in an image is
// trusted: its links resolve as they will in the guest, inside its own root,
// and none of its special files is ever opened.
package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

const (
	mib       = 1 << 20
	blockSize = 4096
)

// Options says where to unpack an image, and for what disk.
type Options struct {
	// Staging is made if need be, for root alone. Any number of trees can share it.
	Staging   string
	DiskBytes int64
	// Progress, if set, hears how many of the source's bytes have been read.
	Progress func(done, total int64)
}

// Config is how an image wants its programs to be run. A bare root filesystem has none.
type Config struct {
	User string
	Dir  string
	Env  map[string]string
}

// Tree is an unpacked image that fits its disk. The caller must Remove it.
type Tree struct {
	Config
	contents  image.Contents
	scratch   string
	diskBytes int64
}

// Remove deletes the tree's files. It may be called more than once.
func (t *Tree) Remove() error { return os.RemoveAll(t.scratch) }

// FromArchive unpacks a tar of size bytes, plain or compressed, which holds a
// root filesystem, an OCI layout or what `docker save` wrote.
func FromArchive(ctx context.Context, archive io.Reader, size int64, o Options) (*Tree, error) {
	return stage(ctx, o, func(t *Tree) error {
		// Only its entries tell what an archive is, and a compressed one can be
		// read only in order, so every kind is first unpacked as it stands.
		outer, err := newUnpacker(filepath.Join(t.scratch, "archive"), o.DiskBytes)
		if err != nil {
			return err
		}
		if err := outer.unpackArchive(ctx, o.meter(size).reader(archive)); err != nil {
			return err
		}
		found, err := findImage(folder(outer.root))
		switch {
		case err != nil:
			return err
		case found == nil:
			t.contents.Root = outer.root
			return outer.programs.check()
		}
		return errors.Join(found.unpack(ctx, t, o), os.RemoveAll(outer.root))
	})
}

// stage gives fill an empty tree, and leaves nothing if it fails.
func stage(ctx context.Context, o Options, fill func(*Tree) error) (*Tree, error) {
	if err := os.MkdirAll(o.Staging, 0o700); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(o.Staging, "image-")
	if err != nil {
		return nil, err
	}
	t := &Tree{scratch: scratch, diskBytes: o.DiskBytes, contents: image.Contents{Xattrs: true}}
	if err = fill(t); err == nil {
		err = t.measure()
	}
	if err == nil {
		err = t.contents.CheckFits(o.DiskBytes)
	}
	switch {
	case err == nil:
		return t, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, syscall.ENOSPC):
		err = fmt.Errorf("%w: the host needs room for the unpacked image in %s", err, o.Staging)
	}
	return nil, errors.Join(err, t.Remove())
}

func (t *Tree) measure() error {
	err := filepath.WalkDir(t.contents.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var stat syscall.Stat_t
		if err := syscall.Lstat(path, &stat); err != nil {
			return err
		}
		t.contents.Files++
		if entry.IsDir() {
			t.contents.Bytes += blockSize
		} else {
			t.contents.Bytes += stat.Blocks * 512 / int64(stat.Nlink)
		}
		return nil
	})
	if err == nil && t.contents.Files == 1 {
		return errors.New("it holds no files")
	}
	return err
}

// meter adds up what is read from one or more streams, in turn.
type meter struct {
	done, total int64
	report      func(done, total int64)
}

func (o Options) meter(total int64) *meter { return &meter{total: total, report: o.Progress} }

func (m *meter) reader(r io.Reader) io.Reader { return io.TeeReader(r, m) }

func (m *meter) Write(p []byte) (int, error) {
	if m.done += int64(len(p)); m.report != nil {
		m.report(m.done, m.total)
	}
	return len(p), nil
}

// Package rootfs turns container images and root filesystem archives into disks.
//
// An image is unpacked into a directory that only root can enter, and mke2fs
// copies that to the disk, which is never mounted. Nothing in an image is
// trusted: its links resolve as they will in the guest, inside its own root,
// and none of its special files is ever opened. Both steps also run in a
// [jail], so hostd itself only passes the image's bytes on.
package rootfs

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/jail"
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
	// These are left out if they are too large to keep.
	Entrypoint, Cmd, Shell []string
	// OnBuild is true if the image has ONBUILD triggers.
	OnBuild bool
}

// Tree is an unpacked image that fits its disk. The caller must Remove it.
type Tree struct {
	Config
	contents image.Contents
	scratch  string
	options  Options
}

// files is the directory that a jail writes. Nothing outside one reads what is in it.
func (t *Tree) files() string { return filepath.Join(t.scratch, "files") }

// Remove deletes the tree's files. It may be called more than once.
func (t *Tree) Remove() error { return os.RemoveAll(t.scratch) }

// FromArchive unpacks a tar of size bytes, plain or compressed, which holds a
// root filesystem, an OCI layout or what `docker save` wrote.
func FromArchive(ctx context.Context, archive io.Reader, size int64, o Options) (*Tree, error) {
	return stage(ctx, o, job{Archive: &archiveJob{size}}, func(input io.Writer) error {
		_, err := io.Copy(input, archive)
		return err
	})
}

// stage has a jail fill a new tree, and leaves nothing if that fails.
func stage(ctx context.Context, o Options, j job, feed func(io.Writer) error) (*Tree, error) {
	if err := os.MkdirAll(o.Staging, 0o700); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(o.Staging, "image-")
	if err != nil {
		return nil, err
	}
	t, view := &Tree{scratch: scratch, options: o}, jail.View{Writable: map[string]string{}}
	// Only an image that is compressed with it needs xz.
	if xz, err := exec.LookPath("xz"); err == nil {
		view.Programs = []string{xz}
	}
	var result unpacked
	err = errors.Join(os.Mkdir(t.files(), 0o700), os.Mkdir(t.jailRoot(), 0o700))
	if err == nil {
		result, err = t.run(ctx, j, view, feed)
	}
	if err != nil {
		return nil, errors.Join(err, t.Remove())
	}
	t.Config, t.contents = result.Config, result.Contents
	return t, nil
}

func (t *Tree) jailRoot() string { return filepath.Join(t.scratch, "jail") }

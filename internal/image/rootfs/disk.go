package rootfs

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/jail"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/space"
)

func (t *Tree) formatted() string { return filepath.Join(t.scratch, "disk") }

// Format turns the tree's files into an ext4 filesystem, beside them in staging.
// It does not go straight to a VM's disk because mke2fs writes one block at a
// time, and there each write is a round trip to the pager.
func (t *Tree) Format(ctx context.Context) error {
	mke2fs, err := image.FindMke2fs()
	if err != nil {
		return err
	}
	if err := space.Measure(t.scratch).Check(t.contents.Bytes); err != nil {
		return t.hostFull(err)
	}
	if err := errors.Join(os.WriteFile(t.formatted(), nil, 0o600), os.Truncate(t.formatted(), t.options.DiskBytes)); err != nil {
		return err
	}
	// The jail gets the file and not its directory, so it cannot leave a link for CopyTo to follow.
	view := jail.View{Writable: map[string]string{diskInJail: t.formatted()}, Programs: []string{mke2fs}}
	if _, err := t.run(ctx, job{Format: &t.contents}, view, func(io.Writer) error { return nil }); err != nil {
		return err
	}
	return os.RemoveAll(t.files())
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

// interruptible stops reading when its context ends.
type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.source.Read(p)
}

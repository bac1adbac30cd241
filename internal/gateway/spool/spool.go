// Package spool keeps on disk the bodies that are too large for memory.
//
// A file loses its name before anything is written to it. So no other user can open
// it, and the kernel frees its space however the process ends.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/budget"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/space"
)

// growthBytes is how much of its guest's share a body of unknown length takes at a time.
const growthBytes = 4 << 20

// Why a body cannot be kept.
var (
	ErrTooLarge = errors.New("the body is over the limit")
	ErrNoRoom   = errors.New("other bodies have the guest's or the host's share of the spool")
	ErrDisk     = errors.New("the spool's disk cannot take the body")
)

// Spool is a host's. It is safe for concurrent use, as are its Shares.
type Spool struct {
	Dir string
	// MaxBytes bounds one body, and Room those of a guest and of the host.
	MaxBytes int64
	Room     *budget.Pool
	// Patience is how long a body waits for others to give back room.
	Patience time.Duration
}

// Share is one guest's use of a Spool.
type Share struct {
	*Spool
	room *budget.Share
}

// Share returns a new guest's share.
func (s *Spool) Share() Share { return Share{s, s.Room.Share()} }

// File is one body. Once it is written, any number of readers may have it at once.
type File struct {
	share       Share
	ctx         context.Context
	file        *os.File
	size, taken int64
}

// Create makes room for a body, whose length is negative if it is not known. Waits
// for room end with ctx. The caller must close the File.
func (s Share) Create(ctx context.Context, length int64) (*File, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, diskError(err)
	}
	f := &File{share: s, ctx: ctx}
	if err := f.makeRoom(max(0, length)); err != nil {
		return nil, err
	}
	var err error
	f.file, err = os.CreateTemp(s.Dir, "spool-")
	if err == nil {
		err = os.Remove(f.file.Name())
	}
	if err != nil {
		f.Close()
		return nil, diskError(err)
	}
	return f, nil
}

func diskError(cause error) error { return fmt.Errorf("%w: %w", ErrDisk, cause) }

// makeRoom stops short of making space scarce, which is when VMs' disks begin to be rationed.
func (f *File) makeRoom(more int64) error {
	s := f.share
	switch {
	case more > s.MaxBytes-f.size:
		return ErrTooLarge
	case space.Measure(s.Dir).After(more).Scarce():
		return diskError(fmt.Errorf("%s: %w, apart from what is kept for VMs and the store", s.Dir, unix.ENOSPC))
	case f.size+more <= f.taken:
		return nil
	}
	wanted := min(max(f.size+more-f.taken, growthBytes), s.MaxBytes-f.taken)
	ctx, cancel := context.WithTimeout(f.ctx, s.Patience)
	defer cancel()
	if !s.room.Take(ctx, wanted) {
		return ErrNoRoom
	}
	f.taken += wanted
	return nil
}

// Write adds to the body. It measures the disk each time, since others write there too.
func (f *File) Write(p []byte) (int, error) {
	if err := f.makeRoom(int64(len(p))); err != nil {
		return 0, err
	}
	n, err := f.file.Write(p)
	f.size += int64(n)
	if err != nil {
		return n, diskError(err)
	}
	return n, nil
}

// Size returns the length of the body.
func (f *File) Size() int64 { return f.size }

// Open returns a reader of the whole body, which fails once the File is closed.
func (f *File) Open() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

// Close frees the body's space.
func (f *File) Close() {
	_ = f.file.Close() // what it holds is no longer wanted
	f.share.room.Return(f.taken)
	f.taken = 0
}

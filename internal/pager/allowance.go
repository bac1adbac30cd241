package pager

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/space"
)

// An allowance decides whether an overlay's file may take more space. None may
// take the file system's reserve. Its owner does the locking.
type allowance struct {
	dir string
	// shares limits the file, once space is scarce, to as much as it leaves free.
	// So a guest that writes without end stops at half, and its neighbours go on.
	shares bool
	taken  int64 // since space became scarce
}

func (a *allowance) grant(file *os.File, offset, length int64) error {
	room := space.Measure(a.dir)
	if !room.Scarce() {
		a.taken = 0
		return nil
	}
	// Only the file knows what is new: a page of zeros is present, and a hole.
	if hole, err := file.Seek(offset, unix.SEEK_HOLE); err == nil && hole >= offset+length {
		return nil
	}
	if err := room.Check(a.taken + length); err != nil {
		return err
	}
	if a.shares {
		a.taken += length
	}
	return nil
}

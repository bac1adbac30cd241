package agent

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// rootFS is the root directory of the filesystem on rootDevice, which begins where the disk does.
type rootFS struct{ dir *os.File }

// freed is all that has been written, less what is still in use.
func (r rootFS) freed() (int64, error) {
	var usage unix.Statfs_t
	if err := unix.Fstatfs(int(r.dir.Fd()), &usage); err != nil {
		return 0, err
	}
	writtenKiB, err := readNumber("/sys/fs/ext4/vda1/session_write_kbytes", "")
	return writtenKiB<<10 - int64(usage.Blocks-usage.Bfree)*usage.Bsize, err
}

// These are from linux/fsmap.h.
const (
	getFSMap     = 0xc0c0583b // FS_IOC_GETFSMAP
	specialOwner = 0x10       // FMR_OF_SPECIAL_OWNER
	lastRecord   = 0x20       // FMR_OF_LAST
	freeOwner    = 1          // FMR_OWN_FREE
)

type fsmapRecord struct {
	device, flags                   uint32
	physical, owner, offset, length uint64
	_                               [3]uint64
}

type fsmapQuery struct {
	_, _, room, found uint32
	_                 [6]uint64
	after, until      fsmapRecord
	records           [256]fsmapRecord
}

// findFree asks ext4's allocator, as a trim does. That has a block only once the
// journal has committed its release, so no recovery from a crash needs it either.
func (r rootFS) findFree([]guest.Extent) (free guest.Free, _ error) {
	// This commits the journal, without writing out every file as a sync would.
	if err := r.dir.Sync(); err != nil {
		return free, err
	}
	q := &fsmapQuery{until: fsmapRecord{
		device: math.MaxUint32, flags: math.MaxUint32, physical: math.MaxUint64, owner: math.MaxUint64, offset: math.MaxUint64,
	}}
	q.room = uint32(len(q.records))
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, r.dir.Fd(), getFSMap, uintptr(unsafe.Pointer(q))); errno != 0 {
			return free, fmt.Errorf("map the disk's free blocks: %w", errno)
		}
		if q.found == 0 {
			return free, nil
		}
		for _, record := range q.records[:q.found] {
			if record.flags&specialOwner == 0 || record.owner != freeOwner {
				continue
			}
			if err := extend(&free, int64(record.physical), int64(record.physical+record.length)); err != nil {
				return free, err
			}
		}
		last := q.records[q.found-1]
		if last.flags&lastRecord != 0 || last.physical <= q.after.physical {
			return free, nil
		}
		q.after = last
	}
}

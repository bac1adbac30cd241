// Package space keeps the end of a file system for etcd and the logs, which may
// share it with what guests write, and cannot wait for room as a guest can.
package space

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

const (
	// reserve has room for a new segment of etcd's log, and for its database to grow as much.
	reserve = 128 << 20
	// Space is scarce once this little is left above the reserve.
	scarce = 1 << 30
)

// Room is a file system's free space at one moment.
type Room struct {
	dir         string
	spare, size int64
}

// Measure finds the room in dir. Where it cannot, it sets no limit, and leaves it to a write to fail.
func Measure(dir string) Room {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return Room{dir: dir, spare: math.MaxInt64}
	}
	size := int64(stat.Blocks) * stat.Bsize
	return Room{dir: dir, spare: int64(stat.Bavail)*stat.Bsize - min(reserve, size/16), size: size}
}

// After returns the room that writing so many bytes would leave.
func (r Room) After(bytes int64) Room {
	r.spare -= bytes
	return r
}

// Scarce reports whether the time has come to share out what is left.
func (r Room) Scarce() bool { return r.spare < min(scarce, r.size/4) }

// Check returns an error that wraps [unix.ENOSPC] if writing so many bytes would reach into the reserve.
func (r Room) Check(bytes int64) error {
	if bytes > r.spare {
		return fmt.Errorf("%s: %w, apart from what is kept for etcd and for other VMs", r.dir, unix.ENOSPC)
	}
	return nil
}

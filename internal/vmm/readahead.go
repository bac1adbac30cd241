package vmm

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// readAhead has the kernel read parts of the VM's memory while the VMM starts.
// The guest's faults there then need no round trip to the pager.
//
// It waits for each batch, and so follows the pager's own prefetch. Asking for all
// at once would put the VM's faults behind them, if the store is far away.
func (m *Machine) readAhead(ctx context.Context, ranges []pager.Range) {
	// The kernel reads no more than this for one call.
	const step = 128 << 10
	const batch = 4 * step
	file, err := os.Open(m.jail.path(FileMemory))
	if err != nil {
		return // a restore works without it
	}
	defer file.Close()
	fd := int(file.Fd())
	_ = unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM) // at worst, the kernel reads a little more
	var last [1]byte
	var asked int64
	for _, r := range ranges {
		if cached(fd, r) {
			continue
		}
		for at, end := r.Offset, r.Offset+r.Length; at < end; at += step {
			length := min(step, end-at)
			if ctx.Err() != nil || unix.Fadvise(fd, at, length, unix.FADV_WILLNEED) != nil {
				return
			}
			asked += length
			if asked < batch {
				continue
			}
			asked = 0
			if _, err := unix.Pread(fd, last[:], at+length-1); err != nil {
				return
			}
		}
	}
}

// cached reports whether the kernel has all of r, as it may where forks share
// a file. Linux before 6.5 cannot say.
func cached(fd int, r pager.Range) bool {
	var stat unix.Cachestat_t
	err := unix.Cachestat(uint(fd), &unix.CachestatRange{Off: uint64(r.Offset), Len: uint64(r.Length)}, &stat, 0)
	return err == nil && int64(stat.Cache)*int64(os.Getpagesize()) >= r.Length
}

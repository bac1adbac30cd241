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
// It waits for each part, and so follows the pager's own prefetch. Asking for all
// at once would put the VM's faults behind them, if the store is far away.
func (m *Machine) readAhead(ctx context.Context, ranges []pager.Range) {
	// The kernel reads no more than this for one call.
	const step = 128 << 10
	file, err := os.Open(m.jail.path(FileMemory))
	if err != nil {
		return // a restore works without it
	}
	defer file.Close()
	fd := int(file.Fd())
	_ = unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM) // at worst, the kernel reads a little more
	var last [1]byte
	for _, r := range ranges {
		for at, end := r.Offset, r.Offset+r.Length; at < end; at += step {
			length := min(step, end-at)
			if ctx.Err() != nil || unix.Fadvise(fd, at, length, unix.FADV_WILLNEED) != nil {
				return
			}
			if _, err := unix.Pread(fd, last[:], at+length-1); err != nil {
				return
			}
		}
	}
}

package vmm

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// readAhead has the kernel read parts of the VM's memory while the VMM starts.
// The guest's faults there then need no round trip to the pager.
func (m *Machine) readAhead(ctx context.Context, ranges []pager.Range) {
	// The kernel reads no more than this for one call.
	const step = 128 << 10
	file, err := os.Open(m.jail.path(FileMemory))
	if err != nil {
		return // a restore works without it
	}
	defer file.Close()
	for _, r := range ranges {
		for done := int64(0); done < r.Length; done += step {
			if ctx.Err() != nil || unix.Fadvise(int(file.Fd()), r.Offset+done, min(step, r.Length-done), unix.FADV_WILLNEED) != nil {
				return
			}
		}
	}
}

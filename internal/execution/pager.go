package execution

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var errPagerDied = fmt.Errorf("%w: the pager that held its memory died, or hung and was replaced", vmm.ErrExited)

// PagerReplaced ends the VMs that an earlier pager served, as crashes.
func (h *Host) PagerReplaced() {
	for v := range h.serving.Range {
		v.(*VM).checkPager()
	}
	for w := range h.waiting.Range {
		w.(*Warm).checkPager(h.Tasks.Context())
	}
}

// PagerHung says whether the pager has stopped answering, for each execution to show.
func (h *Host) PagerHung(hung bool) {
	if h.pagerHung.Swap(hung) == hung {
		return
	}
	h.Tasks.Go(func() {
		for v := range h.serving.Range {
			v.(*VM).showTroubles()
		}
	})
}

func (v *VM) checkPager() {
	if alive, err := v.machine.Alive(v.ctx); err == nil && !alive {
		v.end(errPagerDied)
	}
}

// AwaitPager implements Runner.
func (h *Host) AwaitPager(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*vmm.HangTimeout)
	defer cancel()
	_ = vmm.Poll(ctx, func() (bool, error) { return h.Machines.Pager.Ping(ctx) == nil, nil }) // the caller's next call says what is wrong
}

// awaitNewPager waits out the moment between a pager's death and the start of the
// next, which is too short to fail a request for.
func (h *Host) awaitNewPager(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, vmm.HangTimeout/2)
	defer cancel()
	h.AwaitPager(ctx)
}

package execution

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// remains implements Remains.
type remains struct {
	host    *Host
	id      string
	machine *vmm.Machine
}

func (r remains) ConsolePath() string { return r.machine.ConsolePath() }

func (r remains) Explain(ctx context.Context, err error) error { return r.machine.Explain(ctx, err) }

func (r remains) Salvage(ctx context.Context, base store.Image) (store.Image, error) {
	r.host.awaitNewPager(ctx)
	return r.machine.Salvage(ctx, base)
}

// Remove does not wait for a pager that hangs. A VMM cannot exit then, nor its
// volumes be closed, so the removal is left to finish by itself.
func (r remains) Remove() {
	h, removed := r.host, make(chan struct{})
	h.Tasks.CleanUp(func() {
		ctx := h.Tasks.Context()
		err := r.machine.Remove(ctx)
		close(removed)
		if errors.Is(err, pager.ErrNotRunning) {
			h.AwaitPager(ctx)
			err = r.machine.Remove(ctx)
		}
		h.Tasks.Report("remove a VM's files", r.id, err)
	})
	for began := time.Now(); !h.pagerHung.Load() && time.Since(began) < vmm.HangTimeout; {
		select {
		case <-removed:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

const pagerCheckInterval = time.Second

// supervisePager replaces a pager that dies. Its VMs cannot go on, but their
// disks can be saved, and new ones can start.
func (d *daemon) supervisePager(ctx context.Context, config Config) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	d.undo = append(d.undo, watching.Wait, stop)
	watching.Go(func() {
		for ticks := time.Tick(pagerCheckInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if !errors.Is(d.pager.Ping(ctx), pager.ErrNotRunning) {
				continue
			}
			d.Log.Error("the pager has died: starting another", "log", config.path("pager.log"))
			if err := startPager(ctx, config, d.pager); err != nil {
				d.Log.Error("start the pager", "error", err)
				continue
			}
			d.Sessions.PagerReplaced()
		}
	})
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var errPagerDied = fmt.Errorf("%w: the pager that held its memory died, or hung and was replaced", vmm.ErrExited)

// PagerReplaced ends the VMs that an earlier pager served, as crashes.
func (m *Manager) PagerReplaced() {
	for _, e := range m.allRunning() {
		m.checkPager(e)
	}
}

// PagerHung says whether the pager has stopped answering, for each running session to show.
func (m *Manager) PagerHung(hung bool) {
	if m.pagerHung.Swap(hung) == hung {
		return
	}
	m.background(func() {
		for id, e := range m.allRunning() {
			m.showTroubles(id, e)
		}
	})
}

func (m *Manager) checkPager(e *execution) {
	if alive, err := e.machine.Alive(e.ctx); err == nil && !alive {
		e.end(errPagerDied)
	}
}

// awaitPager gives a pager that has died or hung the time to be replaced.
func (m *Manager) awaitPager(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*vmm.HangTimeout)
	defer cancel()
	_ = vmm.Poll(ctx, func() (bool, error) { return m.Machines.Pager.Ping(ctx) == nil, nil }) // the caller's next call says what is wrong
}

// remove discards a machine. While the pager hangs, neither can a VMM exit nor
// its volumes be closed, so then the removal is left to finish by itself.
func (m *Manager) remove(id string, machine *vmm.Machine) {
	removed := make(chan struct{})
	m.tasks.Go(func() {
		err := machine.Remove(m.ctx)
		close(removed)
		if errors.Is(err, pager.ErrNotRunning) {
			m.awaitPager(m.ctx)
			err = machine.Remove(m.ctx)
		}
		m.report("remove a VM's files", id, err)
	})
	for began := time.Now(); !m.pagerHung.Load() && time.Since(began) < vmm.HangTimeout; {
		select {
		case <-removed:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

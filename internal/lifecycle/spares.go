package lifecycle

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

const (
	// replaceAfter keeps the making of a spare from slowing the restore that took the last.
	replaceAfter = 2 * time.Second
	// retrySpareAfter is the wait after one could not be made.
	retrySpareAfter = time.Minute
)

// takeBerth returns a spare if one is waiting, and a new berth if not.
func (m *Manager) takeBerth() *berth {
	select {
	case b := <-m.spares:
		return b
	default:
		return newBerth()
	}
}

// keepSpare keeps one berth furnished ahead. A spare has no record in the
// catalog, so Adopt removes any that a crash leaves.
func (m *Manager) keepSpare() {
	for m.ctx.Err() == nil {
		b, wait := newBerth(), replaceAfter
		if err := m.furnishSpare(b); err != nil {
			m.report("prepare a spare VM", b.id, err)
			m.vacate(b)
			wait = retrySpareAfter
		} else if !m.offerSpare(b) {
			m.vacate(b)
		}
		select {
		case <-time.After(wait):
		case <-m.ctx.Done():
		}
	}
}

func (m *Manager) furnishSpare(b *berth) error {
	ctx, cancel := context.WithTimeout(m.ctx, startTimeout)
	defer cancel()
	if err := m.furnish(ctx, b); err != nil {
		return err
	}
	if err := b.machine.AwaitVMM(ctx); err != nil {
		return b.machine.Explain(ctx, err)
	}
	return nil
}

// offerSpare reports whether a restore took b before its VMM or the manager ended.
func (m *Manager) offerSpare(b *berth) bool {
	metrics.Spares.Inc()
	defer metrics.Spares.Dec()
	select {
	case m.spares <- b:
		return true
	case <-b.machine.Exited():
		m.report("keep a spare VM", b.id, b.machine.Explain(m.ctx, vmm.ErrExited))
	case <-m.ctx.Done():
	}
	return false
}

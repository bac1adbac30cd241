package execution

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

// KeepSpares keeps count slots prepared, for restores to take. Call it once what an
// earlier hostd left has been removed: a spare looks just like such a leftover.
func (h *Host) KeepSpares(count int) {
	for range count {
		h.Tasks.Go(h.keepSpare)
	}
}

func (h *Host) keepSpare() {
	for !h.Tasks.Closed() {
		s, wait := h.newSlot(), replaceAfter
		if err := s.prepareSpare(); err != nil {
			h.Tasks.Report("prepare a spare VM", s.id, err)
			s.Release()
			wait = retrySpareAfter
		} else if !h.offerSpare(s) {
			s.Release()
		}
		select {
		case <-time.After(wait):
		case <-h.Tasks.Context().Done():
		}
	}
}

func (s *slot) prepareSpare() error {
	ctx, cancel := context.WithTimeout(s.host.Tasks.Context(), startTimeout)
	defer cancel()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if err := s.machine.AwaitVMM(ctx); err != nil {
		return s.machine.Explain(ctx, err)
	}
	return nil
}

// offerSpare reports whether a restore took s before its VMM or hostd ended.
func (h *Host) offerSpare(s *slot) bool {
	metrics.Spares.Inc()
	defer metrics.Spares.Dec()
	select {
	case h.spares <- s:
		return true
	case <-s.machine.Exited():
		h.Tasks.Report("keep a spare VM", s.id, s.machine.Explain(h.Tasks.Context(), vmm.ErrExited))
	case <-h.Tasks.Context().Done():
	}
	return false
}

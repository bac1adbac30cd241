package lifecycle

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// release is step 3: resume and thaw. If the guest does not answer at once, it
// goes on trying, and until then no command starts and no capture begins.
func (m *Manager) release(h *hold) {
	if err := m.tryThaw(h); err != nil {
		if h.e.ctx.Err() == nil {
			m.report("thaw a guest", h.e.id, err)
		}
		m.releaseLater(h)
		return
	}
	h.e.held.Store(false)
	h.e.thawed.Release(wholly)
}

// releaseLater is release for a guest that is not worth waiting for.
func (m *Manager) releaseLater(h *hold) {
	e := h.e
	e.held.Store(false)
	again := &hold{e: e, capture: h.capture}
	m.background(func() {
		for wait := time.Millisecond; m.tryThaw(again) != nil; wait = min(2*wait, time.Second) {
			select {
			case <-e.ctx.Done():
				return
			case <-time.After(wait):
			}
		}
		e.thawed.Release(wholly)
	})
}

func (m *Manager) tryThaw(h *hold) error {
	defer h.hangUp()
	ctx, cancel := h.e.machine.WhileAlive(context.Background())
	defer cancel()
	defer context.AfterFunc(h.e.ctx, func() {
		// It has a moment more as the manager closes, so as not to leave a guest frozen.
		if m.ctx.Err() != nil {
			time.Sleep(vmm.HangTimeout / 6)
		}
		cancel()
	})()
	err := h.thaw(ctx)
	h.pause = time.Since(h.since)
	return err
}

func (h *hold) thaw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmm.HangTimeout)
	defer cancel()
	if h.control == nil {
		control, err := h.e.machine.Dial(ctx)
		if err != nil {
			return err
		}
		h.control = control
	}
	if err := h.control.Resume(ctx); err != nil {
		return err
	}
	h.control.Close() // the watcher may need the VMM's one connection while the agent is silent
	if h.agent == nil {
		agent, err := h.e.agent.Dial(ctx)
		if err != nil {
			return err
		}
		h.agent = agent
	}
	if err := h.agent.Thaw(ctx, h.capture); err != nil {
		return err
	}
	if h.e.port != nil {
		h.e.port.Thaw()
	}
	return nil
}

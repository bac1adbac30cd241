package execution

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Resume is a capture's step 3.
func (c *capture) Resume() {
	c.resume()
	c.stages.Done("thaw")
}

func (c *capture) resume() {
	v := c.vm
	if err := c.tryThaw(); err != nil {
		if v.ctx.Err() == nil {
			v.host.Tasks.Report("thaw a guest", v.id, err)
		}
		c.resumeLater()
		return
	}
	v.paused.Store(false)
	v.thawed.Release(wholly)
}

// resumeLater is resume for a guest that is not worth waiting for.
func (c *capture) resumeLater() {
	v := c.vm
	v.paused.Store(false)
	again := &capture{vm: v, id: c.id, setsClock: c.setsClock}
	v.host.Tasks.Go(func() {
		for wait := time.Millisecond; again.tryThaw() != nil; wait = min(2*wait, time.Second) {
			select {
			case <-v.ctx.Done():
				return
			case <-time.After(wait):
			}
		}
		v.thawed.Release(wholly)
	})
}

func (c *capture) tryThaw() error {
	defer c.hangUp()
	ctx, cancel := c.vm.machine.WhileAlive(context.Background())
	defer cancel()
	defer context.AfterFunc(c.vm.ctx, func() {
		// It has a moment more as hostd stops, so as not to leave a guest frozen.
		if c.vm.host.Tasks.Closed() {
			time.Sleep(vmm.HangTimeout / 6)
		}
		cancel()
	})()
	err := c.thaw(ctx)
	c.pause = c.handOver + time.Since(c.since)
	return err
}

func (c *capture) thaw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmm.HangTimeout)
	defer cancel()
	if c.control == nil {
		control, err := c.vm.machine.Dial(ctx)
		if err != nil {
			return err
		}
		c.control = control
	}
	if err := c.control.Resume(ctx); err != nil {
		return err
	}
	c.control.Close() // the watcher may need the VMM's one connection while the agent is silent
	if c.agent == nil {
		agent, err := c.vm.Agent.Dial(ctx)
		if err != nil {
			return err
		}
		c.agent = agent
	}
	if err := c.agent.Thaw(ctx, c.id); err != nil {
		return err
	}
	if c.setsClock {
		// A wrong clock is no reason to keep its gateway shut.
		c.vm.host.Tasks.Report("set a guest's clock", c.vm.id, c.vm.Agent.SetClock(ctx))
	}
	if c.vm.port != nil {
		c.vm.port.Thaw()
	}
	return nil
}

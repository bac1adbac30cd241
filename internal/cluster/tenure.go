package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// A Tenure is one stretch of time in which this host's lease has surely held, and so in
// which nobody can have taken its sessions. The zero Tenure never holds.
type Tenure struct {
	// began and until are readings of uptime. A nil until stands for no end.
	began time.Duration
	until *atomic.Int64
	valid bool
}

// Holds reports whether the tenure lasts yet.
func (t Tenure) Holds() bool {
	return t.valid && (t.until == nil || int64(uptime()) < t.until.Load())
}

// Age is how long it has lasted.
func (t Tenure) Age() time.Duration { return uptime() - t.began }

// Tenure returns the latest, which may be over. What is read from etcd after this call is
// confirmed for as long as the result holds. A lone host's never ends.
func (c *Cluster) Tenure() Tenure {
	if c.Alone() {
		return Tenure{valid: true}
	}
	if t := c.tenure.Load(); t != nil {
		return *t
	}
	return Tenure{}
}

// sureUntil is for a grant or a renewal that was sent at a time, and succeeded. etcd counts from when it got
// that, which is later. The margin is for clocks that run at different rates, and for pausing the VMs.
func (c *Cluster) sureUntil(sent time.Duration) int64 { return int64(sent + c.Lease - c.Lease/5) }

func (c *Cluster) beginTenure(sent time.Duration) {
	t := &Tenure{began: uptime(), until: new(atomic.Int64), valid: true}
	t.until.Store(c.sureUntil(sent))
	c.tenure.Store(t)
}

func (c *Cluster) endTenure() { c.tenure.Load().until.Store(0) }

// renew returns once the tenure is over, or ctx ends.
func (c *Cluster) renew(ctx context.Context, lease *catalog.Lease) {
	t := c.tenure.Load()
	for wait := c.Lease / 5; sleep(ctx, wait); {
		sent := uptime()
		// A member that has gone silent must leave time to try another.
		renewing, cancel := context.WithTimeout(ctx, c.Lease/4)
		err := lease.Renew(renewing)
		cancel()
		switch {
		case errors.Is(err, catalog.ErrLeaseEnded) || !t.Holds():
			c.endTenure()
			return
		case err == nil:
			t.until.Store(c.sureUntil(sent))
			wait = c.Lease / 5
		default:
			wait = c.Lease / 50
		}
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

package pool

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// A VM that cannot be restored is tried again after firstRetry, and then after twice as long, up to lastRetry.
const firstRetry, lastRetry = 2 * time.Second, 5 * time.Minute

// resize ends the VMs beyond each pool's share, and begins to restore one for the pool that has fewest.
func (k *Keeper) resize(shares map[string]int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var neediest *pool
	for id, p := range k.pools {
		for _, w := range p.waiting[min(shares[id], len(p.waiting)):] {
			w.End(nil)
		}
		short := len(p.waiting) < shares[id] && !time.Now().Before(p.fillAt)
		if short && (neediest == nil || len(p.waiting) < len(neediest.waiting)) {
			neediest = p
		}
	}
	if neediest != nil && k.filling == nil {
		k.filling = neediest
		s := neediest.Snapshot
		k.Tasks.Go(func() { k.hold(neediest, s) })
	}
}

// hold restores one VM, and returns once it waits no more.
func (k *Keeper) hold(p *pool, s snapshot.Snapshot) {
	defer k.wake()
	w, err := k.Executions.Warm(p.ctx, s)
	k.add(p, w, err)
	if err != nil {
		return
	}
	k.wake()
	<-w.Context().Done()
	k.mu.Lock()
	untaken, id := k.remove(p, w), p.ID
	k.mu.Unlock()
	if !untaken {
		return
	}
	if cause := context.Cause(w.Context()); !expected(cause) {
		k.Tasks.Report("keep a VM in a pool", id, cause)
	}
	w.Release()
}

// add records how a restore ended.
func (k *Keeper) add(p *pool, w *execution.Warm, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.filling = nil
	if err == nil {
		p.waiting, p.backoff = append(p.waiting, w), 0
		metrics.Warm.Inc()
		return
	}
	if expected(err) {
		k.putOff(p, refillAfter)
		return
	}
	k.Tasks.Report("restore a VM for a pool", p.ID, err)
	p.backoff = min(max(2*p.backoff, firstRetry), lastRetry)
	k.putOff(p, p.backoff)
}

// expected is true if a VM was no longer wanted, or its room was.
func expected(cause error) bool {
	return errors.Is(cause, context.Canceled) || errors.Is(cause, execution.ErrGaveWay) || api.HasCode(cause, api.CodeNoCapacity)
}

// Package pool keeps VMs restored and frozen for the templates and checkpoints that ask
// for it, and gives them to the sessions that start from those.
//
// Each host says in etcd how many VMs of each pool it has room for, and all work out the
// same shares from that. No host leads, and a waiting VM has no record: one that a
// crash leaves is removed like any other leftover.
//
// A waiting VM needs no root of its own. Its record keeps the snapshot from collection,
// and it is served only after etcd has confirmed that the record still asks for it.
package pool

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// refillAfter keeps a refill from slowing the session that took the last VM.
const refillAfter = 2 * time.Second

// Config is what a Keeper works with.
type Config struct {
	HostID     string
	Catalog    *catalog.Catalog
	Store      *store.Store
	Executions *execution.Host
	Tasks      *tasks.Group
}

// Keeper keeps one host's part of every pool. It is safe for concurrent use. A nil one has no pools.
type Keeper struct {
	Config
	// due asks for another pass.
	due chan struct{}

	mu    sync.Mutex
	pools map[string]*pool // by the ID of a template or a checkpoint
	// filling is the pool whose VM is being restored. There is one at a time, which leaves turns for sessions.
	filling *pool
}

// pool is this host's part of one. Keeper.mu guards it.
type pool struct {
	checked
	// ctx ends when the pool is given up, and its VMs with it.
	ctx context.Context
	end context.CancelFunc
	// waiting has the oldest first. Whoever takes a VM out must launch or release it.
	waiting []*execution.Warm
	// fillAt is the earliest time for the next VM, and backoff the latest wait after a failure.
	fillAt  time.Time
	backoff time.Duration
}

// New returns a keeper that has no pools until Start.
func New(config Config) *Keeper {
	return &Keeper{Config: config, due: make(chan struct{}, 1), pools: map[string]*pool{}}
}

func (k *Keeper) wake() {
	select {
	case k.due <- struct{}{}:
	default:
	}
}

// Take returns a VM of snapshot s, from the pool of the template or checkpoint with that
// ID, or nil if none is fit to serve. The caller must launch or release it.
func (k *Keeper) Take(ctx context.Context, id string, s snapshot.Snapshot) *execution.Warm {
	p, was := k.find(id, s)
	if p == nil {
		return nil
	}
	if k.stillFit(ctx, was) {
		for w := k.pop(p); w != nil; w = k.pop(p) {
			if w.Claim(ctx) {
				metrics.WarmStarts.WithLabelValues("hit").Inc()
				return w
			}
			k.Tasks.CleanUp(w.Release)
		}
	}
	metrics.WarmStarts.WithLabelValues("miss").Inc()
	return nil
}

func (k *Keeper) find(id string, s snapshot.Snapshot) (*pool, checked) {
	if k == nil {
		return nil, checked{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.pools[id]; p != nil && p.Snapshot.Images == s.Images {
		return p, p.checked
	}
	return nil, checked{}
}

func (k *Keeper) pop(p *pool) *execution.Warm {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(p.waiting) == 0 {
		return nil
	}
	w := p.waiting[0]
	k.remove(p, w)
	return w
}

// remove reports whether w was still waiting. The caller holds mu.
func (k *Keeper) remove(p *pool, w *execution.Warm) bool {
	at := slices.Index(p.waiting, w)
	if at < 0 {
		return false
	}
	p.waiting = slices.Delete(p.waiting, at, at+1)
	metrics.Warm.Dec()
	// A steady run of sessions must not put the refill off for ever.
	if time.Now().After(p.fillAt) {
		k.putOff(p, refillAfter)
	}
	return true
}

func (k *Keeper) putOff(p *pool, wait time.Duration) {
	p.fillAt = time.Now().Add(wait)
	time.AfterFunc(wait, k.wake)
}

// Has reports whether a VM of a snapshot waits on this host.
func (k *Keeper) Has(s snapshot.Snapshot) bool {
	_, waiting := k.poolsOf(s)
	return waiting > 0
}

// Holders returns how many VMs of a snapshot each host has said are waiting. It is only a hint.
func (k *Keeper) Holders(ctx context.Context, s snapshot.Snapshot) map[string]int {
	ids, _ := k.poolsOf(s)
	if len(ids) == 0 {
		return nil
	}
	holders := map[string]int{}
	byHost, _ := k.Catalog.Waiting(ctx) // the caller's next call says what is wrong with etcd
	for hostID, waiting := range byHost {
		for _, id := range ids {
			holders[hostID] += waiting[id]
		}
	}
	return holders
}

func (k *Keeper) poolsOf(s snapshot.Snapshot) (ids []string, waiting int) {
	if k == nil {
		return nil, 0
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for id, p := range k.pools {
		if p.Snapshot.Images == s.Images {
			ids, waiting = append(ids, id), waiting+len(p.waiting)
		}
	}
	return ids, waiting
}

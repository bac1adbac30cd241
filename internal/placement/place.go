// Package placement finds a host that has room for a snapshot, and can run it. It starts nothing.
package placement

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pool"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

const (
	// askedAtOnce bounds the cost of a placement in a large cluster.
	askedAtOnce = 8
	// cachedSteps rounds the share that is cached, so that a few common chunks decide nothing.
	cachedSteps = 20
)

// Room is what one host can take. execution.Host describes each method.
type Room interface {
	CanRun(what string, s snapshot.Snapshot) error
	Admit(s snapshot.Snapshot) error
	Cached(ctx context.Context, s snapshot.Snapshot) float64
	FreeMiB() int64
}

// Placer places from one host's point of view. It is safe for concurrent use.
type Placer struct {
	HostID  string
	Cluster *cluster.Cluster
	Here    Room
	// Pools may be nil.
	Pools *pool.Keeper
}

// HereIfAble is for Place. With it, other hosts are asked only if this one refuses.
func HereIfAble(Offer) bool { return true }

// Best is for Place. With it, other hosts are always asked.
func Best(Offer) bool { return false }

// Place returns the host that should run a snapshot. It takes this host at once
// if that makes an offer which good accepts, or has a VM waiting. Otherwise it prefers
// a host with a VM waiting, then the one with most of the snapshot cached, and then the one with most room.
func (p *Placer) Place(ctx context.Context, in Inquiry, good func(Offer) bool) (hostID string, _ error) {
	defer tracing.Step(ctx, "place")()
	own := p.Offer(ctx, in)
	switch alone := p.Cluster.Alone(); {
	case own.Refusal == nil && (alone || own.Warm || good(own)):
		return p.HostID, nil
	case alone:
		return "", own.Refusal
	}
	others, err := p.OtherActiveHosts(ctx)
	if err != nil {
		return "", err
	}
	// Only the first few may be asked.
	holders := p.Pools.Holders(ctx, in.Snapshot)
	slices.SortStableFunc(others, func(a, b api.Host) int { return cmp.Compare(holders[b.ID], holders[a.ID]) })
	slices.SortStableFunc(others, func(a, b api.Host) int { return cmp.Compare(unfit(a, in.Snapshot), unfit(b, in.Snapshot)) })
	type bid struct {
		host api.Host
		Offer
	}
	bids := []bid{{api.Host{ID: p.HostID}, own}}
	willing := func(b bid) bool { return b.Refusal == nil }
	for batch := range slices.Chunk(others, askedAtOnce) {
		answers := make([]bid, len(batch))
		var asking sync.WaitGroup
		for i, host := range batch {
			asking.Go(func() { answers[i] = bid{host, p.ask(ctx, host, in)} })
		}
		asking.Wait()
		bids = append(bids, answers...)
		if slices.ContainsFunc(bids, willing) {
			break
		}
	}
	if !slices.ContainsFunc(bids, willing) {
		code, reasons := own.Refusal.Code, ""
		for _, b := range bids {
			reasons += fmt.Sprintf("\n  %s: %s", b.host.ID, b.Refusal.Detail)
			if b.Refusal.Code == api.CodeNoCapacity {
				code = api.CodeNoCapacity
			}
		}
		return "", api.Errorf(code, "no host that is up can run %s:%s", in.What, reasons)
	}
	best := slices.MaxFunc(slices.DeleteFunc(bids, func(b bid) bool { return !willing(b) }), func(a, b bid) int {
		if a.Warm != b.Warm {
			if a.Warm {
				return 1
			}
			return -1
		}
		return cmp.Or(cmp.Compare(math.Round(a.Cached*cachedSteps), math.Round(b.Cached*cachedSteps)), cmp.Compare(a.FreeMiB, b.FreeMiB))
	})
	return best.host.ID, nil
}

// unfit is 1 for a host whose record rules a snapshot out. It is asked last, for its reason.
func unfit(host api.Host, s snapshot.Snapshot) int {
	if s.Live() && snapshot.HostOf(host).Mismatch(s.Platform) != nil {
		return 1
	}
	return 0
}

// OtherActiveHosts returns those that are up and take work, in random order.
func (p *Placer) OtherActiveHosts(ctx context.Context) ([]api.Host, error) {
	hosts, err := p.Cluster.Hosts(ctx)
	hosts = slices.DeleteFunc(hosts, func(h api.Host) bool { return h.ID == p.HostID || !h.Up || h.State != api.HostActive })
	rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	return hosts, err
}

// PlaceOn returns the ID of the host that ref names, if it would run a snapshot, or with no ref of the best one.
func (p *Placer) PlaceOn(ctx context.Context, in Inquiry, ref string) (hostID string, _ error) {
	if ref == "" {
		return p.Place(ctx, in, Best)
	}
	host, err := p.Cluster.Find(ctx, ref)
	if api.HasCode(err, api.CodeNotFound) {
		var v api.Validator
		v.Nest("host_id", err)
		err = v.Err()
	}
	if err != nil {
		return "", err
	}
	if offer := p.ask(ctx, host, in); offer.Refusal != nil {
		return "", fmt.Errorf("host %q cannot take %s: %w", host.Name, in.What, offer.Refusal)
	}
	return host.ID, nil
}

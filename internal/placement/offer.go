package placement

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// OfferPath is where one host asks another for an Offer.
const OfferPath = "/peer/v1/offers"

// OfferTimeout keeps a host that has just failed from delaying a start for long.
const OfferTimeout = 3 * time.Second

// Inquiry asks a host whether it would run a snapshot.
type Inquiry struct {
	// What names the snapshot in a refusal.
	What     string            `json:"what"`
	Snapshot snapshot.Snapshot `json:"snapshot"`
	// Automatic rules out a host that would not fence the session.
	Automatic bool `json:"-"`
}

// Offer is a host's answer to an Inquiry. It reserves nothing.
type Offer struct {
	// Refusal is why the host would not. Unfit means that waiting will not change that.
	Refusal *api.Problem `json:"refusal,omitempty"`
	Unfit   bool         `json:"unfit,omitempty"`
	// Cached is the share of the snapshot's memory that the host need not fetch.
	Cached  float64 `json:"cached"`
	FreeMiB int64   `json:"free_mib"`
	// Warm is true if a VM of the snapshot waits there, in a pool.
	Warm bool `json:"warm,omitempty"`
	// Fences is false from a host of 0.1.0.
	Fences bool `json:"fences,omitempty"`
}

// Offer answers for this host.
func (p *Placer) Offer(ctx context.Context, in Inquiry) Offer {
	if err := p.Here.CanRun(in.What, in.Snapshot); err != nil {
		return Offer{Fences: true, Refusal: api.ToProblem(err), Unfit: true}
	}
	if err := p.Here.Admit(in.Snapshot); err != nil {
		return Offer{Fences: true, Refusal: api.ToProblem(err)}
	}
	if p.Cluster.Alone() {
		return Offer{}
	}
	self, err := p.Cluster.Find(ctx, p.HostID)
	if err == nil && self.State != api.HostActive {
		err = api.Errorf(api.CodeNoCapacity, "it is %s: `cairn host enable %s` lets it start VMs again", self.State, self.ID)
	}
	if err != nil {
		return Offer{Refusal: api.ToProblem(err)}
	}
	return Offer{Fences: true, Cached: p.Here.Cached(ctx, in.Snapshot), FreeMiB: p.Here.FreeMiB(), Warm: p.Pools.Has(in.Snapshot)}
}

// ask returns any host's offer.
func (p *Placer) ask(ctx context.Context, host api.Host, in Inquiry) (offer Offer) {
	if host.ID == p.HostID {
		return p.Offer(ctx, in)
	}
	ctx, cancel := context.WithTimeout(ctx, OfferTimeout)
	defer cancel()
	if err := p.Cluster.Call(ctx, host, OfferPath, in, &offer); err != nil {
		return Offer{Refusal: api.Errorf(api.CodeHostNotReady, "it does not answer at %s: %v", host.PeerAddress, err)}
	}
	if in.Automatic && offer.Refusal == nil && !offer.Fences {
		return Offer{Refusal: api.Errorf(api.CodeIncompatible, "its hostd is too old for automatic recovery: upgrade it")}
	}
	return offer
}

// CanRun returns this host's mismatch with a snapshot, unless another host suits it.
func (p *Placer) CanRun(ctx context.Context, what string, s snapshot.Snapshot) error {
	mismatch := p.Here.CanRun(what, s)
	if mismatch == nil || p.Cluster.Alone() {
		return mismatch
	}
	hosts, err := p.Cluster.Hosts(ctx)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		if host.ID == p.HostID || host.State == api.HostDead || host.MemoryMiB < s.MemoryMiB() {
			continue
		}
		if !s.Live() {
			return nil
		}
		if snapshot.HostOf(host).Mismatch(s.Platform) != nil {
			continue
		}
		// A host that is down for a while must not make a checkpoint look damaged.
		if !host.Up || !p.ask(ctx, host, Inquiry{What: what, Snapshot: s}).Unfit {
			return nil
		}
	}
	return mismatch
}

package lifecycle

import (
	"cmp"
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// OfferPath is where one host asks another for an Offer.
const OfferPath = "/peer/v1/offers"

// offerTimeout keeps a host that has just failed from delaying a start for long.
const offerTimeout = 3 * time.Second

// Inquiry asks a host whether it would run a snapshot.
type Inquiry struct {
	// What names the snapshot in a refusal.
	What     string           `json:"what"`
	Snapshot catalog.Snapshot `json:"snapshot"`
}

// Offer is a host's answer to an Inquiry. It reserves nothing.
type Offer struct {
	// Refusal is why the host would not. Unfit means that waiting will not change that.
	Refusal *api.Problem `json:"refusal,omitempty"`
	Unfit   bool         `json:"unfit,omitempty"`
	// Cached is the share of the snapshot's memory that the host need not fetch.
	Cached  float64 `json:"cached"`
	FreeMiB int64   `json:"free_mib"`
}

// Offer answers for this host.
func (m *Manager) Offer(ctx context.Context, in Inquiry) Offer {
	if err := m.canRunHere(in.What, in.Snapshot); err != nil {
		return Offer{Refusal: api.ToProblem(err), Unfit: true}
	}
	if err := m.Machines.Admit(vmm.Shape{VCPUs: in.Snapshot.VCPUs, MemoryMiB: in.Snapshot.Memory.Size >> 20}); err != nil {
		return Offer{Refusal: api.ToProblem(err)}
	}
	if m.Cluster.Alone() {
		return Offer{}
	}
	self, err := m.Cluster.Find(ctx, m.HostID)
	if err == nil && self.State != api.HostActive {
		err = api.Errorf(api.CodeNoCapacity, "it is %s: `cairn host enable %s` lets it start VMs again", self.State, self.ID)
	}
	if err != nil {
		return Offer{Refusal: api.ToProblem(err)}
	}
	load := m.Machines.Load()
	return Offer{Cached: m.Machines.Store.Cached(ctx, in.Snapshot.Memory), FreeMiB: cmp.Or(load.MaxMemoryMiB, self.MemoryMiB) - load.MemoryMiB}
}

// ask returns any host's offer.
func (m *Manager) ask(ctx context.Context, host api.Host, in Inquiry) (offer Offer) {
	if host.ID == m.HostID {
		return m.Offer(ctx, in)
	}
	ctx, cancel := context.WithTimeout(ctx, offerTimeout)
	defer cancel()
	if err := m.Cluster.Call(ctx, host, OfferPath, in, &offer); err != nil {
		return Offer{Refusal: api.Errorf(api.CodeHostNotReady, "it does not answer at %s: %v", host.PeerAddress, err)}
	}
	return offer
}

// canRun returns this host's mismatch with a snapshot, unless another host suits it.
func (m *Manager) canRun(what string, snapshot catalog.Snapshot) error {
	mismatch := m.canRunHere(what, snapshot)
	if mismatch == nil || m.Cluster.Alone() {
		return mismatch
	}
	hosts, err := m.Cluster.Hosts(m.ctx)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		if host.ID == m.HostID || host.State == api.HostDead || host.MemoryMiB < snapshot.Memory.Size>>20 {
			continue
		}
		if !snapshot.Live() {
			return nil
		}
		if host.VMM != snapshot.Platform.VMM || host.CPU != snapshot.Platform.CPU {
			continue
		}
		// A host that is down for a while must not make a checkpoint look damaged.
		if !host.Up && host.VMMVersion == snapshot.Platform.Version {
			return nil
		}
		if host.Up && !m.ask(m.ctx, host, Inquiry{what, snapshot}).Unfit {
			return nil
		}
	}
	return mismatch
}

// canRunHere names any mismatch between a snapshot and this host.
func (m *Manager) canRunHere(what string, snapshot catalog.Snapshot) error {
	total, err := vmm.HostMemory()
	if err != nil {
		return err
	}
	if snapshot.Memory.Size > total {
		return api.Errorf(api.CodeNoCapacity, "%s needs %d MiB of memory, and this host has %d MiB in all: lower memory_mib, or use a larger host",
			what, snapshot.Memory.Size>>20, total>>20)
	}
	if !snapshot.Live() {
		return nil
	}
	if err := vmm.CanRun(m.Machines.Driver, snapshot.Platform); err != nil {
		return api.Errorf(api.CodeIncompatible, "%s %v", what, err)
	}
	if snapshot.CA != m.ca {
		return api.Errorf(api.CodeIncompatible, "%s trusts the CA of another cluster: restore it there", what)
	}
	return nil
}

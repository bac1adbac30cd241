package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

const (
	// askedAtOnce bounds the cost of a placement in a large cluster.
	askedAtOnce = 8
	// placements bounds the tries at one start.
	placements = 4
	// cachedSteps rounds the share that is cached, so that a few common chunks decide nothing.
	cachedSteps = 20
)

// place returns the host that should run a snapshot. It takes this host at once
// if that makes an offer which good accepts. Otherwise it prefers the host with
// most of the snapshot cached, and then the one with most room.
func (m *Manager) place(ctx context.Context, in Inquiry, good func(Offer) bool) (hostID string, _ error) {
	own := m.Offer(ctx, in)
	switch alone := m.Cluster.Alone(); {
	case own.Refusal == nil && (alone || good(own)):
		return m.HostID, nil
	case alone:
		return "", own.Refusal
	}
	others, err := m.otherActiveHosts(ctx)
	if err != nil {
		return "", err
	}
	type bid struct {
		host api.Host
		Offer
	}
	bids := []bid{{api.Host{ID: m.HostID}, own}}
	willing := func(b bid) bool { return b.Refusal == nil }
	for batch := range slices.Chunk(others, askedAtOnce) {
		answers := make([]bid, len(batch))
		var asking sync.WaitGroup
		for i, host := range batch {
			asking.Go(func() { answers[i] = bid{host, m.ask(ctx, host, in)} })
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
		return cmp.Or(cmp.Compare(math.Round(a.Cached*cachedSteps), math.Round(b.Cached*cachedSteps)), cmp.Compare(a.FreeMiB, b.FreeMiB))
	})
	return best.host.ID, nil
}

func always(Offer) bool { return true }
func never(Offer) bool  { return false }

// otherActiveHosts returns those that are up and take work, in random order.
func (m *Manager) otherActiveHosts(ctx context.Context) ([]api.Host, error) {
	hosts, err := m.Cluster.Hosts(ctx)
	hosts = slices.DeleteFunc(hosts, func(h api.Host) bool { return h.ID == m.HostID || !h.Up || h.State != api.HostActive })
	rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	return hosts, err
}

// placeNew returns the host for a new session, which is the one that ref names, if any.
func (m *Manager) placeNew(ctx context.Context, s *catalog.Session, ref string) (hostID string, _ error) {
	in := Inquiry{fmt.Sprintf("session %q", s.Name), s.Snapshot}
	if ref == "" {
		return m.place(ctx, in, never)
	}
	host, err := m.Cluster.Find(ctx, ref)
	if api.HasCode(err, api.CodeNotFound) {
		var v api.Validator
		v.Nest("host_id", err)
		err = v.Err()
	}
	if err != nil {
		return "", err
	}
	if offer := m.ask(ctx, host, in); offer.Refusal != nil {
		return "", fmt.Errorf("host %q cannot take %s: %w", host.Name, in.What, offer.Refusal)
	}
	return host.ID, nil
}

// PlaceBuild returns the host that should build a template: this one, if it can.
func (m *Manager) PlaceBuild(ctx context.Context, spec api.TemplateSpec) (hostID string, _ error) {
	return m.place(ctx, Inquiry{"the template", blank(spec.WithDefaults())}, always)
}

// placeAndRestore returns once a session runs, on whichever host.
func (m *Manager) placeAndRestore(ctx context.Context, s *catalog.Session) (err error) {
	if err := m.salvage(ctx, s); err != nil {
		return err
	}
	for range placements {
		// 1. Find a host that can run the snapshot. One that is starting was sent here.
		var hostID string
		if hostID, err = m.place(ctx, Inquiry{"its snapshot", s.Snapshot}, func(own Offer) bool {
			return s.State == api.SessionStarting || own.Cached > 0
		}); err != nil {
			return err
		}
		if hostID != m.HostID {
			err = m.startOn(ctx, s, hostID)
			if err == nil || s.HostID != m.HostID {
				return err
			}
		} else if err = m.restore(ctx, s); m.Cluster.Alone() || !mayPass(err) {
			return err
		}
	}
	return err
}

// mayPass is true of a race for room that was lost, and of an election in etcd.
func mayPass(err error) bool {
	return api.HasCode(err, api.CodeNoCapacity) || api.HasCode(err, api.CodeUnavailable)
}

// startOn hands a session to another host, which sees that in etcd, and waits
// until it has started, has failed to, or has been handed back.
func (m *Manager) startOn(ctx context.Context, s *catalog.Session, hostID string) error {
	if err := m.advance(ctx, s, session.Start, func(s *catalog.Session) { s.HostID, s.Error = hostID, nil }); err != nil {
		return err
	}
	decided := func(s *catalog.Session) bool { return s.State != api.SessionStarting || s.HostID == m.HostID }
	for !decided(s) {
		latest, err := m.Catalog.Sessions.Wait(ctx, s.Project, s.ID, offerTimeout, decided)
		if err != nil {
			return err
		}
		*s = *latest
		if !decided(s) {
			if _, err := m.hostOf(ctx, s); err != nil {
				return err
			}
		}
	}
	switch {
	case s.Error != nil:
		return s.Error.View()
	case s.State == api.SessionStarting:
		return api.Errorf(api.CodeNoCapacity, "other sessions took the room on host %s", hostID)
	}
	return nil
}

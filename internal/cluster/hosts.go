package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Hosts lists every host, by name.
func (c *Cluster) Hosts(ctx context.Context) ([]api.Host, error) {
	hosts, err := c.read(ctx, "")
	slices.SortStableFunc(hosts, func(a, b api.Host) int { return strings.Compare(a.Name, b.Name) })
	return hosts, err
}

// Find returns a host by its ID, its name, or else the beginning of its ID.
func (c *Cluster) Find(ctx context.Context, ref string) (api.Host, error) {
	id := ""
	if api.IsID(ref) {
		id = ref
	}
	hosts, err := c.read(ctx, id)
	if err == nil && !slices.ContainsFunc(hosts, func(h api.Host) bool { return h.Name == ref }) {
		ref, err = c.catalog.CompleteHostID(ctx, ref)
	}
	hosts = slices.DeleteFunc(hosts, func(h api.Host) bool { return h.ID != ref && h.Name != ref })
	switch {
	case err != nil:
		return api.Host{}, err
	case len(hosts) == 0:
		return api.Host{}, api.Errorf(api.CodeNotFound, "the cluster has no host %q", ref)
	case len(hosts) > 1:
		return api.Host{}, api.Errorf(api.CodeInvalid, "%d hosts are named %q: give the ID from `cairn host list`", len(hosts), ref)
	}
	return hosts[0], nil
}

// SetState changes what a host may do. One that is up cannot be declared dead,
// and a dead one changes only by coming back.
func (c *Cluster) SetState(ctx context.Context, ref string, state api.HostState) (api.Host, error) {
	return c.changeKnown(ctx, ref, func(h *catalog.Host) (catalog.HostChange, error) {
		switch {
		case state == api.HostDead && h.Up:
			return catalog.HostChange{}, api.Errorf(api.CodeWrongState, "host %q was in touch with etcd in the last %s, so it may be well: drain it, or stop it and wait", h.Name, Lease)
		case state != api.HostDead && h.State == api.HostDead:
			return catalog.HostChange{}, api.Errorf(api.CodeWrongState, "host %q was declared dead: start its hostd first", h.Name)
		}
		h.State = state
		return catalog.HostChange{Record: h}, nil
	})
}

// Forget removes the record of a dead host.
func (c *Cluster) Forget(ctx context.Context, ref string) error {
	_, err := c.changeKnown(ctx, ref, func(h *catalog.Host) (catalog.HostChange, error) {
		if h.State != api.HostDead {
			return catalog.HostChange{}, api.Errorf(api.CodeWrongState, "host %q is %s: stop it, and run `cairn host declare-dead %s` first", h.Name, h.State, h.ID)
		}
		return catalog.HostChange{Forget: true}, nil
	})
	return err
}

// A decision says what to commit for a host, and may alter its record.
type decision func(*catalog.Host) (catalog.HostChange, error)

// changeKnown is change for a host that an operator names.
func (c *Cluster) changeKnown(ctx context.Context, ref string, decide decision) (api.Host, error) {
	found, err := c.Find(ctx, ref)
	if err != nil {
		return found, err
	}
	return c.change(ctx, found.ID, func(h *catalog.Host) (catalog.HostChange, error) {
		if h.ID == "" {
			return catalog.HostChange{}, api.Errorf(api.CodeNotFound, "host %q has just been forgotten", ref)
		}
		return decide(h)
	})
}

// change commits what decide makes of a host, which is zero if it has no record.
func (c *Cluster) change(ctx context.Context, id string, decide decision) (api.Host, error) {
	for {
		var h catalog.Host
		found, revision, err := c.catalog.Hosts(ctx, id)
		if err != nil {
			return api.Host(h), err
		}
		if len(found) > 0 {
			h = found[0]
		}
		before := h
		change, err := decide(&h)
		if err != nil {
			return api.Host(h), err
		}
		change.Before = before
		changed, err := c.catalog.ChangeHost(ctx, id, revision, change)
		if err != nil || changed {
			return api.Host(h), err
		}
	}
}

// read returns the hosts whose IDs start with prefix.
func (c *Cluster) read(ctx context.Context, prefix string) (hosts []api.Host, _ error) {
	records, _, err := c.catalog.Hosts(ctx, prefix)
	for _, record := range records {
		hosts = append(hosts, api.Host(record))
	}
	return hosts, err
}

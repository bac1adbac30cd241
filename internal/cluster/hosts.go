package cluster

import (
	"context"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Hosts lists every host, by name.
func (c *Cluster) Hosts(ctx context.Context) ([]api.Host, error) {
	hosts, _, err := c.read(ctx, "")
	slices.SortStableFunc(hosts, func(a, b api.Host) int { return strings.Compare(a.Name, b.Name) })
	return hosts, err
}

// Find returns a host by its ID, its name, or else the beginning of its ID.
func (c *Cluster) Find(ctx context.Context, ref string) (api.Host, error) {
	id := ""
	if api.IsID(ref) {
		id = ref
	}
	hosts, _, err := c.read(ctx, id)
	if err == nil && !slices.ContainsFunc(hosts, func(h api.Host) bool { return h.Name == ref }) {
		ref, err = c.catalog.CompleteID(ctx, "host", recordPrefix, ref)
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
	return c.changeKnown(ctx, ref, func(h *api.Host) ([]clientv3.Op, error) {
		switch {
		case state == api.HostDead && h.Up:
			return nil, api.Errorf(api.CodeWrongState, "host %q was in touch with etcd in the last %s, so it may be well: drain it, or stop it and wait", h.Name, Lease)
		case state != api.HostDead && h.State == api.HostDead:
			return nil, api.Errorf(api.CodeWrongState, "host %q was declared dead: start its hostd first", h.Name)
		}
		h.State = state
		save, err := put(*h)
		return []clientv3.Op{save}, err
	})
}

// Forget removes the record of a dead host.
func (c *Cluster) Forget(ctx context.Context, ref string) error {
	_, err := c.changeKnown(ctx, ref, func(h *api.Host) ([]clientv3.Op, error) {
		if h.State != api.HostDead {
			return nil, api.Errorf(api.CodeWrongState, "host %q is %s: stop it, and run `cairn host declare-dead %s` first", h.Name, h.State, h.ID)
		}
		return []clientv3.Op{clientv3.OpDelete(recordPrefix + h.ID), clientv3.OpDelete(startPrefix + h.ID)}, nil
	})
	return err
}

// changeKnown is change for a host that an operator names.
func (c *Cluster) changeKnown(ctx context.Context, ref string, decide func(*api.Host) ([]clientv3.Op, error)) (api.Host, error) {
	found, err := c.Find(ctx, ref)
	if err != nil {
		return found, err
	}
	return c.change(ctx, found.ID, func(h *api.Host) ([]clientv3.Op, error) {
		if h.ID == "" {
			return nil, api.Errorf(api.CodeNotFound, "host %q has just been forgotten", ref)
		}
		return decide(h)
	})
}

// change commits what decide makes of a host, which is zero if it has no record.
func (c *Cluster) change(ctx context.Context, id string, decide func(*api.Host) ([]clientv3.Op, error)) (api.Host, error) {
	for {
		var h api.Host
		found, revision, err := c.read(ctx, id)
		if err != nil {
			return h, err
		}
		if len(found) > 0 {
			h = found[0]
		}
		ops, err := decide(&h)
		if err != nil {
			return h, err
		}
		resp, err := c.catalog.Txn(ctx, unchangedSince(revision, id), ops...)
		if err != nil || resp.Succeeded {
			return h, err
		}
	}
}

// unchangedSince also fails for a host that has come up, since that rewrites its record.
func unchangedSince(revision int64, id string) []clientv3.Cmp {
	return []clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(recordPrefix+id), "<", revision+1),
		clientv3.Compare(clientv3.ModRevision(startPrefix+id), "<", revision+1),
	}
}

// read returns the hosts whose IDs start with prefix, as they were at revision.
func (c *Cluster) read(ctx context.Context, prefix string) (hosts []api.Host, revision int64, _ error) {
	resp, err := c.catalog.Txn(ctx, nil, clientv3.OpGet(recordPrefix+prefix, clientv3.WithPrefix()), clientv3.OpGet(upPrefix+prefix, clientv3.WithPrefix()))
	if err != nil {
		return nil, 0, err
	}
	up := map[string]bool{}
	for _, kv := range resp.Responses[1].GetResponseRange().GetKvs() {
		up[string(kv.Key[len(upPrefix):])] = true
	}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		var h api.Host
		if err := catalog.Decode(kv.Key, kv.Value, &h); err != nil {
			return nil, 0, err
		}
		h.Up = up[h.ID]
		hosts = append(hosts, h)
	}
	return hosts, resp.Header.Revision, nil
}

func put(h api.Host) (clientv3.Op, error) {
	h.Up = false
	text, err := catalog.Encode(h)
	return clientv3.OpPut(recordPrefix+h.ID, text), err
}

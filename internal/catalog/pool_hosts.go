package catalog

import (
	"context"
	"math"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Counts is a number of VMs for each pool, by the ID of its template or checkpoint.
type Counts map[string]int

// SetRoom says how many VMs of each pool a host could hold.
func (c *Catalog) SetRoom(ctx context.Context, hostID string, room Counts) error {
	return c.setCounts(ctx, poolRoomPrefix+hostID, room)
}

// SetWaiting says how many wait there now.
func (c *Catalog) SetWaiting(ctx context.Context, hostID string, waiting Counts) error {
	return c.setCounts(ctx, hostWaitingPrefix+hostID, waiting)
}

func (c *Catalog) setCounts(ctx context.Context, key string, counts Counts) error {
	var t txn
	if len(counts) == 0 {
		t.delete(key)
	} else {
		t.put(key, counts)
	}
	return t.commit(ctx, c.Etcd)
}

// Room returns what each host that is up last gave to SetRoom.
func (c *Catalog) Room(ctx context.Context) (map[string]Counts, error) {
	return c.countsByHost(ctx, poolRoomPrefix)
}

// Waiting returns what each host that is up last gave to SetWaiting.
func (c *Catalog) Waiting(ctx context.Context) (map[string]Counts, error) {
	return c.countsByHost(ctx, hostWaitingPrefix)
}

func (c *Catalog) countsByHost(ctx context.Context, prefix string) (map[string]Counts, error) {
	resp, err := c.Txn(ctx, nil, clientv3.OpGet(prefix, clientv3.WithPrefix()), clientv3.OpGet(hostUpPrefix, clientv3.WithPrefix()))
	if err != nil {
		return nil, err
	}
	up, byHost := map[string]bool{}, map[string]Counts{}
	for _, kv := range resp.Responses[1].GetResponseRange().GetKvs() {
		up[strings.TrimPrefix(string(kv.Key), hostUpPrefix)] = true
	}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		var counts Counts
		// One host's damaged counts must not stop every pool, or every list.
		if id := strings.TrimPrefix(string(kv.Key), prefix); up[id] && Decode(kv.Key, kv.Value, &counts) == nil {
			byHost[id] = counts
		}
	}
	return byHost, nil
}

// CountWaiting sets the WarmReady of records. It reads nothing unless one of them has a pool.
func CountWaiting[P Pooled](ctx context.Context, c *Catalog, records ...P) error {
	records = slices.DeleteFunc(slices.Clone(records), func(r P) bool { return r.pooling().Warm == 0 || !r.Metadata().DeletedAt.IsZero() })
	if len(records) == 0 {
		return nil
	}
	byHost, err := c.Waiting(ctx)
	for _, record := range records {
		for _, waiting := range byHost {
			record.pooling().WarmReady += waiting[record.Metadata().ID]
		}
	}
	return err
}

// UnusedQuota returns what a project's sessions leave of its quota. With no limit, that is the largest number.
func (c *Catalog) UnusedQuota(ctx context.Context, project string) (api.Resources, error) {
	unused := api.Resources{Sessions: math.MaxInt, MemoryMiB: math.MaxInt64}
	quota, err := c.quota(ctx, project)
	if err != nil || quota == (api.Resources{}) {
		return unused, err
	}
	p, err := c.Project(ctx, project)
	if p.Quota.Sessions > 0 {
		unused.Sessions = max(0, p.Quota.Sessions-p.Usage.Sessions)
	}
	if p.Quota.MemoryMiB > 0 {
		unused.MemoryMiB = max(0, p.Quota.MemoryMiB-p.Usage.MemoryMiB)
	}
	return unused, err
}

package catalog

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// ProjectPools returns a project's pools, in the order of their IDs. It reads no record that has never had one.
func (c *Catalog) ProjectPools(ctx context.Context, project string) (pools []api.Pool, _ error) {
	resp, err := get(ctx, c.Etcd, poolListedPrefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	var records []Pooled
	for _, kv := range resp.Kvs {
		var entry poolEntry
		if Decode(kv.Key, kv.Value, &entry) != nil || entry.Project != project {
			continue
		}
		_, record, err := c.readListed(ctx, kv)
		if api.HasCode(err, api.CodeUnavailable) {
			return nil, err
		}
		if record != nil && record.Metadata().DeletedAt.IsZero() {
			records = append(records, record)
		}
	}
	err = CountWaiting(ctx, c, records...)
	for _, record := range records {
		k, _ := record.origin()
		meta, size := record.Metadata(), record.pooling()
		pools = append(pools, api.Pool{Kind: k.name, ID: meta.ID, Name: meta.Name, Warm: size.Warm, WarmReady: size.WarmReady})
	}
	return pools, err
}

// DamagedAt returns the time of the latest NoteDamage, which is zero if there has been none.
func (c *Catalog) DamagedAt(ctx context.Context) (at time.Time, _ error) {
	_, err := load(ctx, c.Etcd, poolDamageKey, &at)
	return at, err
}

// EtcdBytes returns how much of its file one member of etcd is using.
func (c *Catalog) EtcdBytes(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	anyMember := c.Etcd.Maintenance
	if conn := c.Etcd.ActiveConnection(); conn != nil {
		// The client's own would dial one member, which may be the one that is down.
		anyMember = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(conn), c.Etcd)
	}
	status, err := anyMember.Status(ctx, "")
	if err != nil {
		return 0, unavailable(err)
	}
	return status.DbSizeInUse, nil
}

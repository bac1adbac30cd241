package catalog

import (
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// poolPrefix starts the keys that every host watches to keep its pools:
//
//	/cairn/pools/listed/ID   a poolEntry: that template or checkpoint may have a pool
//	/cairn/pools/room/HOST   how many VMs of each pool that host could hold
//	/cairn/pools/damage      when damage was last found in the store
const (
	poolPrefix       = "/cairn/pools/"
	poolListedPrefix = poolPrefix + "listed/"
	poolRoomPrefix   = poolPrefix + "room/"
	poolDamageKey    = poolPrefix + "damage"
)

// entryGrace is far longer than the time from ListPool to the write of its record.
const entryGrace = 10 * time.Minute

// Pooling is the part of a template or a checkpoint that is about its pool.
type Pooling struct {
	Warm int `json:"warm,omitempty"`
	// WarmReady is never stored. CountWaiting works it out.
	WarmReady int `json:"-"`
}

func (p *Pooling) pooling() *Pooling { return p }

// Pooled is a template or a checkpoint.
type Pooled interface {
	Metadata() *Meta
	stored() *Stored
	pooling() *Pooling
	// origin is nil if there is no snapshot yet.
	origin() (kind, *snapshot.Snapshot)
}

func (t *Template) origin() (kind, *snapshot.Snapshot)   { return kindTemplate, t.Snapshot }
func (c *Checkpoint) origin() (kind, *snapshot.Snapshot) { return kindCheckpoint, &c.Snapshot }

// poolEntry spares hosts from reading every record. The record itself says what is wanted.
type poolEntry struct {
	Kind     string    `json:"kind"`
	Project  string    `json:"project"`
	ListedAt time.Time `json:"listed_at"`
}

// ListPool must come before the write of a record whose Warm has been set.
func (c *Catalog) ListPool(ctx context.Context, record Pooled) error {
	if record.pooling().Warm == 0 {
		return nil
	}
	k, _ := record.origin()
	var t txn
	t.put(poolListedPrefix+record.Metadata().ID, poolEntry{k.name, record.Metadata().Project, time.Now().UTC()})
	return t.commit(ctx, c.Etcd)
}

// NoteDamage keeps every pool from serving until its snapshot has been checked again.
func (c *Catalog) NoteDamage(ctx context.Context) error {
	var t txn
	t.put(poolDamageKey, time.Now().UTC())
	return t.commit(ctx, c.Etcd)
}

// A Pool is what one template or checkpoint asks for.
type Pool struct {
	ID, Project string
	Size        int
	Snapshot    snapshot.Snapshot
	// Revisions is for Unchanged. While that holds, the record is as it was, and no damage has been found.
	Revisions map[string]int64
}

// Pools is all that a host needs in order to keep its pools.
type Pools struct {
	// Wanted is ordered by ID.
	Wanted []Pool
	// Damage rises whenever damage is found.
	Damage int64
	// Keys are those whose changes matter, and which WatchPools does not cover.
	Keys []string
}

// ReadPools also removes the entries of records that have long had no pool.
func (c *Catalog) ReadPools(ctx context.Context, hostID string, unreadable func(id string, err error)) (pools Pools, _ error) {
	resp, err := c.Txn(ctx, nil, clientv3.OpGet(poolListedPrefix, clientv3.WithPrefix()), clientv3.OpGet(poolDamageKey))
	if err != nil {
		return pools, err
	}
	for _, kv := range resp.Responses[1].GetResponseRange().GetKvs() {
		pools.Damage = kv.ModRevision
	}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		key, record, err := c.readListed(ctx, kv)
		if key != "" {
			pools.Keys = append(pools.Keys, key)
		}
		if api.HasCode(err, api.CodeUnavailable) {
			return pools, err
		} else if err != nil {
			unreadable(string(kv.Key), err)
		}
		if record == nil {
			continue
		}
		meta := record.Metadata()
		if _, s := record.origin(); s != nil && s.Live() && meta.DeletedAt.IsZero() {
			pools.Wanted = append(pools.Wanted, Pool{
				ID: meta.ID, Project: meta.Project, Size: record.pooling().Warm, Snapshot: *s,
				Revisions: map[string]int64{key: record.stored().ModRevision, poolDamageKey: pools.Damage},
			})
			pools.Keys = append(pools.Keys, valuePrefix+quotaPrefix+meta.Project, hostRecordPrefix+hostID)
		}
	}
	return pools, nil
}

// readListed returns the key of an entry's record, and the record if it asks for a pool.
func (c *Catalog) readListed(ctx context.Context, listed *mvccpb.KeyValue) (key string, record Pooled, err error) {
	var entry poolEntry
	if err := Decode(listed.Key, listed.Value, &entry); err != nil {
		return "", nil, err
	}
	id := strings.TrimPrefix(string(listed.Key), poolListedPrefix)
	key = kind{name: entry.Kind}.key(entry.Project, id)
	if entry.Kind == kindTemplate.name {
		record, err = c.Templates.Get(ctx, entry.Project, id)
	} else {
		record, err = c.Checkpoints.Get(ctx, entry.Project, id)
	}
	switch {
	case err == nil && record.pooling().Warm > 0:
		return key, record, nil
	case err != nil && !api.HasCode(err, api.CodeNotFound):
		return key, nil, err
	case time.Since(entry.ListedAt) < entryGrace:
		return key, nil, nil
	}
	unchanged := clientv3.Compare(clientv3.ModRevision(string(listed.Key)), "=", listed.ModRevision)
	_, err = c.Txn(ctx, []clientv3.Cmp{unchanged}, clientv3.OpDelete(string(listed.Key)))
	return key, nil, err
}

// WatchPools calls changed once it is watching, and then whenever a pool is listed, a
// host's room changes or damage is found. It returns when ctx ends or the watch breaks.
func (c *Catalog) WatchPools(ctx context.Context, changed func()) error {
	return watch(ctx, c.Etcd, poolPrefix, func(clientv3.WatchResponse) error {
		changed()
		return nil
	}, clientv3.WithPrefix())
}

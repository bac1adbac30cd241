package catalog

import (
	"cmp"
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// renewalLockLength is how long a lock from LockRenewal lasts, unless it is given back.
	renewalLockLength = time.Minute

	renewalPrefix     = valuePrefix + "renewals/"
	renewalLockPrefix = valuePrefix + "renewal-locks/"
	renewalLockPoll   = 100 * time.Millisecond
)

// renewal is the value at /cairn/values/renewals/NAME: what an OAuth 2 refresh token
// was last exchanged for.
type renewal struct {
	Project string    `json:"project"`
	SavedAt time.Time `json:"saved_at"`
	Sealed  []byte    `json:"sealed"`
}

// Renewal returns what SaveRenewal was last given, or nil.
func (c *Catalog) Renewal(ctx context.Context, name string) (sealed []byte, revision int64, _ error) {
	var r renewal
	revision, err := load(ctx, c.Etcd, renewalPrefix+name, &r)
	return r.Sealed, revision, err
}

// SaveRenewal replaces what Renewal gave at a revision. It leaves a later one as it is,
// since a lock can run out while its holder is cut off from etcd.
func (c *Catalog) SaveRenewal(ctx context.Context, project, name string, revision int64, sealed []byte) error {
	return c.changeRenewal(ctx, renewalPrefix+name, revision, func(t *txn) {
		t.put(renewalPrefix+name, renewal{Project: project, SavedAt: time.Now().UTC(), Sealed: sealed})
	})
}

// RemoveRenewals deletes those that were last saved before a time, and are not wanted.
// One that cannot be judged is kept, and does not hold up the rest.
func (c *Catalog) RemoveRenewals(ctx context.Context, before time.Time, wanted func(project, name string) (bool, error)) error {
	var first error
	for kv, err := range scan(ctx, c.Etcd, renewalPrefix, 0) {
		if err != nil {
			return err
		}
		var r renewal
		key, keep := string(kv.Key), true
		err = Decode(kv.Key, kv.Value, &r)
		if err == nil && r.SavedAt.Before(before) {
			keep, err = wanted(r.Project, key[len(renewalPrefix):])
		}
		if err == nil && !keep {
			err = c.changeRenewal(ctx, key, kv.ModRevision, func(t *txn) { t.delete(key) })
		}
		first = cmp.Or(first, err)
	}
	return first
}

// changeRenewal does nothing if key has been saved since a revision.
func (c *Catalog) changeRenewal(ctx context.Context, key string, revision int64, change func(*txn)) error {
	var t txn
	t.require(clientv3.Compare(clientv3.ModRevision(key), "<", revision+1), errRaced)
	change(&t)
	if err := t.commit(ctx, c.Etcd); !errors.Is(err, errRaced) {
		return err
	}
	return nil
}

// LockRenewal keeps two hosts from spending one refresh token. It waits until ctx ends.
func (c *Catalog) LockRenewal(ctx context.Context, name string) (unlock func(), _ error) {
	for {
		// A lease from before a wait would have less than its length left.
		lease, err := c.Grant(ctx, renewalLockLength)
		if err != nil {
			return nil, err
		}
		var t txn
		t.require(absent(renewalLockPrefix+name), errRaced)
		t.put(renewalLockPrefix+name, struct{}{}, clientv3.WithLease(lease.id))
		err = t.commit(ctx, c.Etcd)
		if err == nil {
			return lease.Revoke, nil
		}
		lease.Revoke()
		if !errors.Is(err, errRaced) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, unavailable(ctx.Err())
		case <-time.After(renewalLockPoll):
		}
	}
}

package catalog

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// RenewalLockLength is how long a lock from LockRenewal lasts, unless it is given back.
	RenewalLockLength = time.Minute

	renewalPrefix     = "renewals/"
	renewalLockPrefix = valuePrefix + "renewal-locks/"
	renewalLockPoll   = 100 * time.Millisecond
)

// renewal is the value at /cairn/values/renewals/NAME: what an OAuth 2 refresh token
// was last exchanged for.
type renewal struct {
	Sealed []byte `json:"sealed"`
}

// Renewal returns what SaveRenewal was last given, or nil.
func (c *Catalog) Renewal(ctx context.Context, name string) (sealed []byte, _ error) {
	var r renewal
	_, err := c.Load(ctx, renewalPrefix+name, &r)
	return r.Sealed, err
}

// SaveRenewal is for the holder of the name's lock.
func (c *Catalog) SaveRenewal(ctx context.Context, name string, sealed []byte) error {
	return c.Save(ctx, renewalPrefix+name, renewal{sealed})
}

// LockRenewal keeps two hosts from spending one refresh token. It waits until ctx ends.
func (c *Catalog) LockRenewal(ctx context.Context, name string) (unlock func(), _ error) {
	for {
		// A lease from before a wait would have less than its length left.
		lease, err := c.Grant(ctx, RenewalLockLength)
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

package catalog

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	lockPrefix = "/cairn/collect/lock"
	lockTTL    = 10 // seconds
)

// LockCollection keeps two collections from copying the same data. It waits up to limit.
func (c *Catalog) LockCollection(ctx context.Context, limit time.Duration) (unlock func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	lease, err := c.Etcd.Grant(waiting, lockTTL)
	if err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
	}
	session, err := concurrency.NewSession(c.Etcd, concurrency.WithLease(lease.ID), concurrency.WithTTL(lockTTL))
	if err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
	}
	unlock = func() { _ = session.Close() } // or else its lease runs out
	err = concurrency.NewMutex(session, lockPrefix).Lock(waiting)
	if err == nil {
		return unlock, nil
	}
	unlock()
	if errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return nil, api.Errorf(api.CodeInUse, "another collection has not ended within %s: try again later, or with a longer --wait", limit)
	}
	return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
}

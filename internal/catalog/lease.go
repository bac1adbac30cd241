package catalog

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// revokeTimeout keeps an etcd that is down from holding up hostd's exit.
const revokeTimeout = 2 * time.Second

// A Lease ends, and takes its keys with it, once it is no longer renewed.
type Lease struct {
	etcd *clientv3.Client
	id   clientv3.LeaseID
}

// Grant returns a lease that outlasts its latest renewal by length.
func (c *Catalog) Grant(ctx context.Context, length time.Duration) (*Lease, error) {
	granted, err := c.Etcd.Grant(ctx, int64(length.Seconds()))
	if err != nil {
		return nil, unavailable(err)
	}
	return &Lease{c.Etcd, granted.ID}, nil
}

// ErrLeaseEnded is for a lease that etcd no longer has.
var ErrLeaseEnded = rpctypes.ErrLeaseNotFound

// Renew makes the lease last for its length again, from some time after the call began.
func (l *Lease) Renew(ctx context.Context) error {
	_, err := l.etcd.KeepAliveOnce(ctx, l.id)
	return err
}

// Revoke ends the lease now, if etcd answers soon.
func (l *Lease) Revoke() {
	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	_, _ = l.etcd.Revoke(ctx, l.id) // or else it expires
}

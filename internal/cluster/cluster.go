// Package cluster says which hosts share an etcd, and lets them call each other.
//
//	/cairn/hosts/records/ID   a host, in the catalog's envelope
//	/cairn/hosts/up/ID        present while that host renews a lease
//	/cairn/hosts/starts/ID    its latest start, which tells a data directory from its copies
//
// The lease only steers requests and placement. What a host may change is
// decided by comparing records, and only an operator declares one dead.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Prefix is what all of this package's keys start with.
const Prefix = "/cairn/hosts/"

const (
	recordPrefix = Prefix + "records/"
	upPrefix     = Prefix + "up/"
	startPrefix  = Prefix + "starts/"
	// Lease is how long a host that has fallen silent still counts as up.
	Lease = 10 * time.Second
)

// Cluster is one host's view of all. It is safe for concurrent use.
type Cluster struct {
	catalog *catalog.Catalog
	self    api.Host
	// token is that of this start, once Admit has recorded it.
	token    string
	replaced chan error
	peers
}

// New returns the cluster as self sees it. With no PeerAddress, self is alone.
func New(c *catalog.Catalog, key *keyring.Key, self api.Host) (*Cluster, error) {
	peers, err := newPeers(key, self.ID)
	return &Cluster{catalog: c, self: self, replaced: make(chan error, 1), peers: peers}, err
}

// Alone reports whether etcd is embedded, so that there can be no other host.
func (c *Cluster) Alone() bool { return c.self.PeerAddress == "" }

// Replaced gives ErrCopy if a copy of this host was admitted while this process
// was out of touch with etcd. The process must then stop.
func (c *Cluster) Replaced() <-chan error { return c.replaced }

// Join records this host, and keeps it up until leave is called.
func (c *Cluster) Join(ctx context.Context, log *slog.Logger) (leave func(), err error) {
	lease, err := c.announce(ctx)
	if err != nil {
		return nil, err
	}
	etcd := c.catalog.Etcd
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			if renewals, err := etcd.KeepAlive(ctx, lease); err == nil {
				for range renewals {
				}
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			next, err := c.announce(ctx)
			switch {
			case errors.Is(err, ErrCopy):
				c.replaced <- err
				return
			case err != nil:
				log.Warn("this host is out of touch with etcd", "error", err)
			default:
				lease = next
			}
		}
	})
	return func() {
		stop()
		renewing.Wait()
		revoking, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_, _ = etcd.Revoke(revoking, lease) // or else it expires
		c.transport.CloseIdleConnections()
	}, nil
}

// announce writes this host's record. One that was declared dead comes back
// drained, since nobody has said that it is fit for work.
func (c *Cluster) announce(ctx context.Context) (clientv3.LeaseID, error) {
	ctx, cancel := context.WithTimeout(ctx, Lease)
	defer cancel()
	lease, err := c.catalog.Etcd.Grant(ctx, int64(Lease.Seconds()))
	if err != nil {
		return 0, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
	}
	_, err = c.change(ctx, c.self.ID, func(h *api.Host) ([]clientv3.Op, error) {
		if err := c.checkStart(ctx); err != nil {
			return nil, err
		}
		state := cmp.Or(h.State, api.HostActive)
		if state == api.HostDead {
			state = api.HostDrained
		}
		*h = c.self
		h.State = state
		save, err := put(*h)
		return []clientv3.Op{save, clientv3.OpPut(upPrefix+h.ID, "", clientv3.WithLease(lease.ID))}, err
	})
	return lease.ID, err
}

// Package cluster says which hosts share an etcd, and lets them call each other.
//
// A host is up while it renews a lease. That steers requests and placement, and
// says until when its automatic sessions may send: see Tenure. What a host may change
// is decided by comparing records, and only an operator declares one dead.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Prefix is what the keys about hosts start with.
const Prefix = catalog.HostPrefix

// Lease is how long a host that has fallen silent still counts as up.
const Lease = 10 * time.Second

// RestartWait is how long the sessions of a hostd that was told to stop are left for the next.
const RestartWait = 2 * time.Minute

// Cluster is one host's view of all. It is safe for concurrent use.
type Cluster struct {
	// Lease is the constant, unless a test sets other whole seconds before Join.
	Lease time.Duration

	catalog *catalog.Catalog
	self    catalog.Host
	// token is that of this start, once Admit has recorded it.
	token    string
	replaced chan error
	tenure   atomic.Pointer[Tenure]
	peers
}

// New returns the cluster as self sees it. With no PeerAddress, self is alone.
func New(c *catalog.Catalog, key *keyring.Key, self api.Host) (*Cluster, error) {
	peers, err := newPeers(key, self.ID)
	return &Cluster{Lease: Lease, catalog: c, self: catalog.Host(self), replaced: make(chan error, 1), peers: peers}, err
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
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		c.renew(ctx, lease)
		for sleep(ctx, c.Lease/10) {
			next, err := c.announce(ctx)
			switch {
			case errors.Is(err, ErrCopy):
				c.replaced <- err
				return
			case err != nil:
				log.Warn("this host is out of touch with etcd", "error", err)
			default:
				lease = next
				c.renew(ctx, lease)
			}
		}
	})
	return func() {
		stop()
		renewing.Wait()
		// The gateway may still be finishing its sends, which it can only while nobody may take their sessions.
		if !c.leaveWord(ctx) {
			c.endTenure()
		}
		lease.Revoke()
		c.transport.CloseIdleConnections()
	}, nil
}

// leaveWord reports whether the other hosts will wait for this one.
func (c *Cluster) leaveWord(ctx context.Context) bool {
	if c.Alone() || !c.Tenure().Holds() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Lease/2)
	defer cancel()
	return c.catalog.LeaveWord(ctx, c.self.ID, RestartWait) == nil
}

// announce writes this host's record. One that was declared dead comes back
// drained, since nobody has said that it is fit for work.
func (c *Cluster) announce(ctx context.Context) (*catalog.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Lease)
	defer cancel()
	sent := uptime()
	lease, err := c.catalog.Grant(ctx, c.Lease)
	if err != nil {
		return nil, err
	}
	_, err = c.change(ctx, c.self.ID, func(h *catalog.Host) (catalog.HostChange, error) {
		if err := c.checkStart(ctx); err != nil {
			return catalog.HostChange{}, err
		}
		state := cmp.Or(h.State, api.HostActive)
		if state == api.HostDead {
			state = api.HostDrained
		}
		*h = c.self
		h.State = state
		return catalog.HostChange{Record: h, UpWith: lease}, nil
	})
	if err == nil {
		c.beginTenure(sent)
	}
	return lease, err
}

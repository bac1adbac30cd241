package gateway

import (
	"context"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const retryPause = 250 * time.Millisecond

// watch pokes the Ports that a change under prefix may concern. It carries no
// data: each Port reads for itself, so a gap in the watch needs only a poke.
func (g *Gateway) watch(prefix string) {
	sessions := prefix == g.cfg.Catalog.Sessions.Prefix()
	for g.life.Err() == nil {
		ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(g.life))
		for resp := range g.cfg.Catalog.Etcd.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify()) {
			for _, p := range g.allPorts() {
				concerned := resp.Created
				for _, event := range resp.Events {
					project, id, _ := strings.Cut(string(event.Kv.Key[len(prefix):]), "/")
					concerned = concerned || project == p.session.Project && (!sessions || id == p.session.ID)
				}
				if concerned {
					p.poke()
				}
			}
		}
		cancel()
		pause(g.life, retryPause)
	}
}

func (p *Port) poke() {
	select {
	case p.poked <- struct{}{}:
	default:
	}
}

// follow keeps the Port's grant up to date until it closes.
func (p *Port) follow() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.poked:
		}
		if _, err := p.refresh(p.ctx); err != nil {
			pause(p.ctx, retryPause)
			p.poke()
		}
	}
}

// recheck returns the latest grant that it can get quickly. A refusal calls it
// first, so that a permission works as soon as it has been given.
func (p *Port) recheck(ctx context.Context) *grant {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, _ = p.refresh(ctx) // the last one stands while etcd is down
	return p.grant.Load()
}

// pause returns after length, or as soon as ctx ends.
func pause(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	<-ctx.Done()
}

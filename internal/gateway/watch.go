package gateway

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// watch pokes the Ports that a change under prefix may concern. It carries no
// data: each Port reads for itself, so a gap in the watch needs only a poke.
func (g *Gateway) watch(prefix string) {
	sessions := prefix == g.cfg.Catalog.Sessions.Prefix()
	for g.host.Life.Err() == nil {
		ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(g.host.Life))
		for resp := range g.cfg.Catalog.Etcd.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify()) {
			for _, p := range g.allPorts() {
				concerned := resp.Created
				for _, event := range resp.Events {
					project, id, _ := strings.Cut(string(event.Kv.Key[len(prefix):]), "/")
					concerned = concerned || project == p.gate.Session.Project && (!sessions || id == p.gate.Session.ID)
				}
				if concerned {
					p.gate.Poke()
				}
			}
		}
		cancel()
		gate.BackOff(g.host.Life)
	}
}

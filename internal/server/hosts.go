package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (s *server) hostRoutes() {
	s.benchRoutes()
	s.upgradeRoutes()
	route(s, "GET /v1/hosts", access.Read, "list-every-host", "List every host", func(ctx context.Context, _ caller, _ *struct{}) (api.Page[api.Host], error) {
		return whole(s.Cluster.Hosts(ctx))
	})
	route(s, drainRoute, access.AdminCluster, "drain-a-host", "Drain a host", func(ctx context.Context, _ caller, in *Object) (api.Evacuation, error) {
		// A request for any other host that is up has been forwarded to it.
		host, err := s.Cluster.Find(ctx, in.Ref)
		if err == nil && host.ID != s.Info.HostID {
			err = api.Errorf(api.CodeWrongState, "host %q is not up, so its sessions cannot be saved: start its hostd, or declare it dead", host.Name)
		}
		if err != nil {
			return api.Evacuation{}, err
		}
		return s.Failover.Drain(ctx)
	})
	route(s, "POST /v1/hosts/{ref}/enable", access.AdminCluster, "let-a-drained-host-start-vms-again", "Let a drained host start VMs again", func(ctx context.Context, _ caller, in *Object) (api.Host, error) {
		return s.Cluster.SetState(ctx, in.Ref, api.HostActive)
	})
	route(s, "POST /v1/hosts/{ref}/declare-dead", access.AdminCluster, "declare-a-host-dead", "Declare a host dead", func(ctx context.Context, _ caller, in *Object) (api.Evacuation, error) {
		return s.Failover.DeclareDead(context.WithoutCancel(ctx), in.Ref)
	})
	route(s, "DELETE /v1/hosts/{ref}", access.AdminCluster, "forget-a-dead-host", "Forget a dead host", func(ctx context.Context, _ caller, in *Object) (none, error) {
		return none{}, s.Failover.ForgetHost(ctx, in.Ref)
	})
}

package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/stranded"
)

func (s *server) upgradeRoutes() {
	type request struct{ Body api.UpgradeCheck }
	route(s, "POST /v1/upgrade-checks", access.AdminCluster, "check-an-upgrade", "List what an upgrade would strand", func(ctx context.Context, _ caller, in *request) (api.UpgradeReport, error) {
		return stranded.Checker{HostID: s.Info.HostID, Catalog: s.Catalog, Cluster: s.Cluster, Machines: s.Executions.Machines}.Check(ctx, in.Body)
	})
}

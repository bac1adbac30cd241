package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gc"
)

// Storage is the part of Config that looks after the store.
type Storage struct {
	Collector *gc.Collector
}

func (s *server) gcRoutes() {
	type request struct{ Body api.GCRequest }
	route(s, "POST /v1/gc", access.AdminCluster, "collect-the-store", "Collect the store", func(ctx context.Context, _ caller, in *request) (api.GCReport, error) {
		return s.Collector.Collect(ctx, in.Body)
	})
}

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
	route(s, "GET /v1/store", access.AdminCluster, "get-the-store", "Show what is under which key", func(ctx context.Context, _ caller, _ *struct{}) (api.StoreStatus, error) {
		return s.Collector.Status(ctx)
	})
	type rewrite struct{ Body api.RewriteRequest }
	route(s, "POST /v1/store/encrypt", access.AdminCluster, "encrypt-the-store", "Encrypt the store", func(ctx context.Context, _ caller, in *rewrite) (api.StoreStatus, error) {
		return s.Collector.Encrypt(ctx, in.Body)
	})
	route(s, "POST /v1/store/rotate-key", access.AdminCluster, "rotate-the-store-key", "Rotate the store's data key", func(ctx context.Context, _ caller, in *rewrite) (api.StoreStatus, error) {
		return s.Collector.RotateKey(ctx, in.Body)
	})
}

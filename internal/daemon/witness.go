package daemon

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/backup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// guardCatalog replaces the catalog by one that fails once etcd has gone back in time.
func (d *daemon) guardCatalog(ctx context.Context, config Config) error {
	witness := &backup.Witness{
		Catalog: d.Catalog, Key: d.Key, ClusterID: d.Info.ClusterID, HostID: d.Info.HostID, Path: config.path("revision.json"), Log: d.Log,
	}
	guarded, err := witness.Open(ctx)
	if err != nil {
		return err
	}
	d.Catalog, d.wentBack = catalog.New(guarded), make(chan error, 1)
	d.untilClose(ctx, func(ctx context.Context) { d.wentBack <- witness.Run(ctx) })
	return nil
}

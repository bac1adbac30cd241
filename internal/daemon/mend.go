package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
)

const mendInterval = 5 * time.Second

// mendRegularly mends etcd whenever it is full, until ctx ends.
func (d *daemon) mendRegularly(ctx context.Context) {
	var reported string
	for ticks := time.Tick(mendInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		condition, err := d.mender.Check(ctx)
		if err != nil {
			continue // an etcd that does not answer is reported by those that need it
		}
		d.Ledger.SpareEtcd(condition.HalfFull)
		if !condition.Alarmed || !d.isMender(ctx) {
			reported = ""
			continue
		}
		err = d.mend(ctx)
		if err != nil && err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			d.Log.Error("mend etcd", "error", err)
		}
	}
}

func (d *daemon) mend(ctx context.Context) error {
	cleared, err := d.mender.Mend(ctx)
	if cleared {
		d.Log.Warn("etcd was full, and takes writes again")
	}
	return err
}

// mendToStart leaves a failure to the first write that etcd refuses.
func (d *daemon) mendToStart(ctx context.Context, mender *etcd.Mender) {
	d.mender = mender
	err := d.mend(ctx)
	if err != nil {
		d.Log.Error("mend etcd", "error", err)
	}
}

// isMender picks the first host that is up, since a full etcd grants no lock.
// It grants no lease either, so if none is up, every host is picked.
func (d *daemon) isMender(ctx context.Context) bool {
	hosts, err := d.Cluster.Hosts(ctx)
	first := slices.IndexFunc(hosts, func(h api.Host) bool { return h.Up })
	return err == nil && (first < 0 || hosts[first].ID == d.Info.HostID)
}

package events

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const (
	// orderPause lets the events of a busy cluster share their commits.
	orderPause   = 100 * time.Millisecond
	trimInterval = 5 * time.Minute
)

// Jobs order and trim the logs, and tell of lost hosts, for the whole cluster.
func (l Log) Jobs() []jobs.Job {
	return []jobs.Job{
		jobs.OnChange(l.Catalog, catalog.NewEventPrefix, orderPause, "order-events", l.Order),
		jobs.OnChange(l.Catalog, catalog.HostPrefix, time.Second, "watch-hosts", l.reportLostHosts),
		jobs.Every(trimInterval, "trim-events", func(ctx context.Context) error { return l.Trim(ctx, DefaultBounds, time.Now()) }),
	}
}

// reportLostHosts stands in for a transaction: a lease ends without one.
func (l Log) reportLostHosts(ctx context.Context) error {
	hosts, _, err := l.Catalog.Hosts(ctx, "")
	if err != nil {
		return err
	}
	for _, h := range hosts {
		if h.Up || h.State == api.HostDead {
			continue
		}
		err := l.Catalog.Report(ctx, h.ID+"/"+h.StartedAt.Format(time.RFC3339Nano), catalog.Event{Type: "host.lost", ObjectID: h.ID, ObjectName: h.Name})
		if err != nil {
			return err
		}
	}
	return nil
}

package events

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// trimBatch keeps one deletion from holding etcd up.
const trimBatch = 2000

// Bounds says how much each log keeps.
type Bounds struct {
	Retention time.Duration
	Capacity  int64
	// Backlog is how many events, of any age, are kept for a webhook that has yet to send them.
	Backlog int64
}

// DefaultBounds are hostd's.
var DefaultBounds = Bounds{Retention: 30 * 24 * time.Hour, Capacity: 50_000, Backlog: 200_000}

// Trim removes what is beyond the bounds at now. It only deletes, so it works in a full etcd.
func (l Log) Trim(ctx context.Context, bounds Bounds, now time.Time) error {
	// Heads come first: a webhook that is made after this starts beyond them.
	heads, err := l.heads(ctx)
	if err != nil {
		return err
	}
	needed, unsure := map[string]int64{}, false
	for w, err := range l.Catalog.Webhooks.Readable(ctx, "", func(string, error) { unsure = true }) {
		if err != nil {
			return err
		}
		needed[w.Source()] = max(needed[w.Source()], heads[w.Source()].Last-w.Passed)
	}
	for project, h := range heads {
		old, err := l.lastBefore(ctx, project, h, now.Add(-bounds.Retention))
		if err != nil {
			return err
		}
		keep := max(min(h.Last-old, bounds.Capacity), min(needed[project], bounds.Backlog))
		if unsure {
			keep = bounds.Backlog
		}
		if err := l.trimTo(ctx, project, h, h.Last-keep); err != nil {
			return err
		}
	}
	_, err = l.Catalog.Txn(ctx, nil, clientv3.OpDelete(catalog.DailyPrefix, clientv3.WithRange(catalog.DailyKey(now.AddDate(0, 0, -1), ""))))
	return err
}

func (l Log) trimTo(ctx context.Context, project string, h head, last int64) error {
	gone, err := l.trimmed(ctx, project, h, 0)
	for ; err == nil && gone < last; gone += trimBatch {
		_, err = l.Catalog.Txn(ctx, nil, clientv3.OpDelete(eventKey(project, gone+1), clientv3.WithRange(eventKey(project, min(gone+trimBatch, last)+1))))
	}
	return err
}

package events

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	// moveBatch fits in one transaction, at up to four operations an event.
	moveBatch = 30
	// GuestAllowance is how many events one guest can cause in a day. Over all of
	// Retention that is less than Capacity, so it cannot push others' events out.
	GuestAllowance = 1000
)

// Order moves into its log every event that was committed before the call. Any
// number of hosts may call it at once.
func (l Log) Order(ctx context.Context) error {
	waiting, err := l.getRange(ctx, catalog.NewEventPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	slices.SortStableFunc(waiting, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(a.CreateRevision, b.CreateRevision) })
	for batch := range slices.Chunk(waiting, moveBatch) {
		for moved := false; !moved; {
			moved, err = l.move(ctx, batch)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// arrival is an event on its way into a log.
type arrival struct {
	catalog.Event
	key, value string
}

// allowanceKey is empty unless a guest could cause such events at will.
func (a arrival) allowanceKey() string {
	if !strings.HasPrefix(a.Actor, catalog.ActorGuest) && a.Actor != catalog.ActorReconciler {
		return ""
	}
	return catalog.DailyKey(a.At, "guest/"+a.SessionID)
}

// arrivals returns those of batch that no one else has moved.
func (l Log) arrivals(ctx context.Context, batch []*mvccpb.KeyValue) (found []arrival, _ error) {
	var keys []string
	for _, kv := range batch {
		keys = append(keys, string(kv.Key))
	}
	kvs, err := l.get(ctx, keys...)
	for _, key := range keys {
		if kv := kvs[key]; kv != nil {
			found = append(found, arrival{parseEvent(kv), key, string(kv.Value)})
		}
	}
	return found, err
}

// move reports false, and does nothing, if another host came first.
func (l Log) move(ctx context.Context, batch []*mvccpb.KeyValue) (bool, error) {
	arrivals, err := l.arrivals(ctx, batch)
	if err != nil || len(arrivals) == 0 {
		return true, err
	}
	heads, used, err := l.countsFor(ctx, arrivals)
	if err != nil {
		return false, err
	}
	var (
		when   []clientv3.Cmp
		ops    []clientv3.Op
		logged []string
	)
	for _, a := range arrivals {
		when, ops = append(when, clientv3.Compare(clientv3.CreateRevision(a.key), ">", 0)), append(ops, clientv3.OpDelete(a.key))
		if key := a.allowanceKey(); key != "" {
			used[key]++
			if used[key] > GuestAllowance+1 {
				continue
			}
			if used[key] > GuestAllowance {
				muted := catalog.Event{Type: "session.muted", Actor: catalog.ActorGuest + a.SessionID, Project: a.Project, ObjectID: a.SessionID, SessionID: a.SessionID}
				a.Type, a.value = muted.Type, string(muted.Op(ctx).ValueBytes())
			}
		}
		heads[a.Project].Last++
		ops, logged = append(ops, clientv3.OpPut(eventKey(a.Project, heads[a.Project].Last), a.value)), append(logged, a.Type)
	}
	// A head's comparison also guards the allowances of its project's guests.
	for project, h := range heads {
		when, ops = append(when, clientv3.Compare(clientv3.ModRevision(HeadKey(project)), "=", h.revision)), append(ops, put(HeadKey(project), h))
	}
	for key, count := range used {
		ops = append(ops, put(key, count))
	}
	resp, err := l.Catalog.Txn(ctx, when, ops...)
	if err != nil || !resp.Succeeded {
		return false, err
	}
	for _, eventType := range logged {
		loggedMetric.WithLabelValues(eventType).Inc()
	}
	mutedMetric.Add(float64(len(arrivals) - len(logged)))
	return true, nil
}

// countsFor reads the heads of the arrivals' logs, by project, and what is used of their allowances, by key.
func (l Log) countsFor(ctx context.Context, arrivals []arrival) (map[string]*head, map[string]int, error) {
	heads, used := map[string]*head{}, map[string]int{}
	var keys []string
	for _, a := range arrivals {
		keys = append(keys, HeadKey(a.Project))
		if key := a.allowanceKey(); key != "" {
			keys = append(keys, key)
		}
	}
	kvs, err := l.get(ctx, slices.Compact(keys)...)
	if err != nil {
		return nil, nil, err
	}
	for _, a := range arrivals {
		h, err := parseHead(kvs[HeadKey(a.Project)])
		if err != nil {
			return nil, nil, err
		}
		h.Era = cmp.Or(h.Era, newEra())
		heads[a.Project] = &h
		if kv := kvs[a.allowanceKey()]; kv != nil {
			var count int
			_ = catalog.Decode(kv.Key, kv.Value, &count) // a damaged count starts again
			used[string(kv.Key)] = count
		}
	}
	return heads, used, nil
}

// parseEvent stands another event in for one that is damaged, so that it holds up no reader.
func parseEvent(kv *mvccpb.KeyValue) (e catalog.Event) {
	if catalog.Decode(kv.Key, kv.Value, &e) != nil {
		return catalog.Event{ID: api.DeriveID("evt", string(kv.Key)), Type: "event.unreadable", At: time.Unix(0, 0).UTC(), Actor: catalog.ActorHostd}
	}
	return e
}

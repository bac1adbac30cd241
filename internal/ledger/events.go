package ledger

import (
	"context"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// asGuest puts down to a session's guest what no one else is known to have done.
func asGuest(ctx context.Context, sessionID string) context.Context {
	if catalog.ActorOf(ctx) != catalog.ActorHostd {
		return ctx
	}
	return catalog.WithActor(ctx, catalog.ActorGuest+sessionID)
}

// sessionEvent returns the operation that adds an event about a session to a transaction.
func sessionEvent(ctx context.Context, s *catalog.Session, eventType string, data map[string]string) clientv3.Op {
	told := map[string]string{"drill_id": s.DrillID()}
	maps.Copy(told, data)
	return catalog.Event{Type: eventType, Project: s.Project, ObjectID: s.ID, ObjectName: s.Name, SessionID: s.ID, Data: told}.Op(asGuest(ctx, s.ID))
}

// event is sessionEvent for an action. It leaves out the path, the operation and
// the key, which come from the request and may be secret.
func (r *record) event(ctx context.Context, eventType string) clientv3.Op {
	return catalog.Event{Type: eventType, Project: r.Project, ObjectID: r.ID, SessionID: r.SessionID, Data: map[string]string{
		"state": string(r.State), "method": r.Method, "origin": r.Origin, "ledger_id": r.LedgerID, "corrects": r.Corrects, "drill_id": r.DrillID,
	}}.Op(asGuest(ctx, r.SessionID))
}

// eventsSince returns the events for an update of an action. An ordinary result has none.
func (r *record) eventsSince(ctx context.Context, before *record) []clientv3.Op {
	switch {
	case r.State == api.ActionInDoubt && before.State != api.ActionInDoubt:
		return []clientv3.Op{r.event(ctx, "action.in_doubt")}
	case r.State != before.State && (before.State == api.ActionInDoubt || before.Resolution != nil):
		return []clientv3.Op{r.event(ctx, "action.settled")}
	case r.Release != nil && before.Release == nil:
		return []clientv3.Op{r.event(ctx, "action.released")}
	}
	return nil
}

// holdEvents tells of the holds that have just begun, and not of those that go on.
func holdEvents(ctx context.Context, s *catalog.Session, before, after []hold) (ops []clientv3.Op) {
	for _, h := range after {
		if !slices.ContainsFunc(before, func(old hold) bool { return old.Lane == h.Lane && old.Since.Equal(h.Since) }) {
			ops = append(ops, sessionEvent(ctx, s, "session.held", map[string]string{"lane": h.Lane, "method": h.Method, "origin": h.Origin}))
		}
	}
	return ops
}

func (q quarantine) event(ctx context.Context) clientv3.Op {
	if q.Active {
		return catalog.Event{Type: "quarantine.imposed"}.Op(ctx)
	}
	return catalog.Event{Type: "quarantine.lifted"}.Op(ctx)
}

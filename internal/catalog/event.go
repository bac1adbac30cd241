package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// NewEventPrefix starts the keys of events that package events has yet to put in a log.
	NewEventPrefix = "/cairn/events/new/"
	// DailyPrefix starts the keys that matter for one day, which follows it.
	DailyPrefix = "/cairn/events/daily/"

	maxEventValueBytes = 256
)

// UnrecordedEvents counts the deletions that this process made with no event, because etcd was full.
var UnrecordedEvents atomic.Int64

// Event is the record of an event. Every reader of the project sees it, and webhooks send
// it away, so it must hold no free text: no path, query, key, reason, label or error's detail.
type Event struct {
	ID         string            `json:"id"`
	Type       string            `json:"type"`
	At         time.Time         `json:"at"`
	Actor      string            `json:"actor"`
	Project    string            `json:"project,omitempty"`
	ObjectID   string            `json:"object_id,omitempty"`
	ObjectName string            `json:"object_name,omitempty"`
	SessionID  string            `json:"session_id,omitempty"`
	Data       map[string]string `json:"data,omitempty"`
}

// View returns what the API shows of the event.
func (e Event) View(cursor string) api.Event {
	return api.Event{
		ID: e.ID, Type: e.Type, At: e.At, Actor: e.Actor, Project: e.Project,
		ObjectID: e.ObjectID, ObjectName: e.ObjectName, SessionID: e.SessionID, Data: e.Data, Cursor: cursor,
	}
}

// Op returns the operation that adds the event to any transaction. It needs no condition, and
// its key is its own. It gives the event an ID, the time and, if it has none, ctx's actor.
func (e Event) Op(ctx context.Context) clientv3.Op {
	e.ID, e.At, e.Actor = api.NewID("evt"), time.Now().UTC(), cmp.Or(e.Actor, ActorOf(ctx))
	data := map[string]string{}
	for name, value := range e.Data {
		if value != "" {
			data[name] = strings.ToValidUTF8(value[:min(len(value), maxEventValueBytes)], "")
		}
	}
	e.Data = data
	encoded, _ := Encode(e) // it is only strings and the present time
	// The time orders the events of one commit, and those that a backup brings back.
	return clientv3.OpPut(fmt.Sprintf("%s%016x-%s", NewEventPrefix, e.At.UnixNano(), e.ID), encoded)
}

func (t *txn) tell(ctx context.Context, events ...Event) {
	for _, e := range events {
		t.ops = append(t.ops, e.Op(ctx))
	}
}

// DailyKey returns a key that is removed once its day is over.
func DailyKey(at time.Time, name string) string {
	return DailyPrefix + at.UTC().Format(time.DateOnly) + "/" + name
}

// Report writes an event for something that was found, and not changed. Finding
// it again writes no other that day. what tells it from other findings of its type.
func (c *Catalog) Report(ctx context.Context, what string, e Event) error {
	key := DailyKey(time.Now(), e.Type+"/"+what)
	_, err := c.Txn(ctx, []clientv3.Cmp{absent(key)}, clientv3.OpPut(key, entryValue), e.Op(ctx))
	return err
}

// commitMakingRoom is Commit, but leaves out the events of a deletion that etcd has
// no room for, since deleting is how room is made. wasFull is then true, and a
// condition may have failed because the first attempt committed.
func commitMakingRoom(ctx context.Context, etcd *clientv3.Client, when []clientv3.Cmp, then, otherwise []clientv3.Op) (_ *clientv3.TxnResponse, wasFull bool, _ error) {
	resp, err := Commit(ctx, etcd, when, then, otherwise)
	if !errors.Is(err, rpctypes.ErrNoSpace) {
		return resp, false, err
	}
	rest := slices.DeleteFunc(slices.Clone(then), func(op clientv3.Op) bool {
		return op.IsPut() && strings.HasPrefix(string(op.KeyBytes()), NewEventPrefix)
	})
	if len(rest) == len(then) || len(rest) == 0 || slices.ContainsFunc(rest, clientv3.Op.IsPut) {
		return resp, false, err
	}
	resp, err = Commit(ctx, etcd, when, rest, otherwise)
	if err == nil && resp.Succeeded {
		UnrecordedEvents.Add(1)
	}
	return resp, true, err
}

package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// pin is the value at /cairn/pins/HOST/ID.
type pin struct {
	CreatedAt time.Time `json:"created_at"`
}

// Pin tells collection that an operation is under way which may record a
// reference to stored data. Take it before reading or writing that data's
// reference, and release it once the record is committed or given up.
//
// It has no lease, as a slow host must not lose it. Those of a host that has
// died end with DropPins.
func (c *Catalog) Pin(ctx context.Context, hostID string) (release func(), err error) {
	_, release, err = c.pin(ctx, hostID)
	return release, err
}

type heldPin struct{}

// Pinned is Pin for a commit that nothing else would stop once its host has been
// declared dead. A new record that is made with the returned context is refused
// if the pin has been dropped. That context must not be used after release.
// Every commit under it must use that context: see DropGuardedPins.
func (c *Catalog) Pinned(ctx context.Context, hostID string) (_ context.Context, release func(), err error) {
	return c.pin(ctx, guardedOwner(hostID))
}

func (c *Catalog) pin(ctx context.Context, owner string) (_ context.Context, release func(), err error) {
	key := PinPrefix + owner + "/" + api.NewID("pin")
	release = func() { go c.unpin(key) }
	var t txn
	t.put(key, pin{CreatedAt: time.Now().UTC()})
	if err := t.commit(ctx, c.Etcd); err != nil {
		release() // it may have committed
		return nil, nil, err
	}
	return context.WithValue(ctx, heldPin{}, key), release, nil
}

// requirePin makes the transaction depend on the pin that ctx carries, if any.
func (t *txn) requirePin(ctx context.Context) {
	if key, ok := ctx.Value(heldPin{}).(string); ok {
		t.require(clientv3.Compare(clientv3.CreateRevision(key), ">", 0), api.Errorf(api.CodeHostNotReady,
			"this host was declared dead, or was long out of touch, while it worked, so the data may have been collected: try again on another host"))
	}
}

// unpin keeps trying for as long as the client is open.
func (c *Catalog) unpin(key string) {
	var t txn
	t.delete(key)
	for ctx := c.Etcd.Ctx(); ctx.Err() == nil && t.commit(ctx, c.Etcd) != nil; {
		time.Sleep(time.Second)
	}
}

// DropPins releases all of a host's pins, when it starts or is declared dead.
func (c *Catalog) DropPins(ctx context.Context, hostID string) error {
	t := txn{ops: []clientv3.Op{clientv3.OpDelete(PinPrefix+hostID+"/", clientv3.WithPrefix())}}
	return t.commit(ctx, c.Etcd)
}

// A Barrier is the operations that were under way at one revision.
type Barrier struct {
	Revision int64

	etcd *clientv3.Client
	pins map[string]pin
}

// Barrier returns the pins that are held now.
func (c *Catalog) Barrier(ctx context.Context) (*Barrier, error) {
	resp, err := get(ctx, c.Etcd, PinPrefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	b := &Barrier{Revision: resp.Header.Revision, etcd: c.Etcd, pins: map[string]pin{}}
	for _, kv := range resp.Kvs {
		var p pin
		if err := Decode(kv.Key, kv.Value, &p); err != nil {
			return nil, err
		}
		b.pins[string(kv.Key)] = p
	}
	return b, nil
}

// Wait returns once the barrier's pins have all ended, or fails after limit.
// Until then it shows seen, in order, every record that has been put since the
// barrier's revision: so all that those operations committed, and all that a
// later one could have copied a reference from.
func (b *Barrier) Wait(ctx context.Context, limit time.Duration, seen func(*mvccpb.KeyValue) error) error {
	if len(b.pins) == 0 {
		return nil
	}
	watching, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), limit)
	defer cancel()
	for batch := range b.etcd.Watch(watching, "/cairn/", clientv3.WithPrefix(), clientv3.WithRev(b.Revision+1)) {
		if err := batch.Err(); err != nil && watching.Err() == nil {
			return unavailable(err)
		}
		for _, event := range batch.Events {
			if event.Type == mvccpb.DELETE {
				delete(b.pins, string(event.Kv.Key))
			} else if err := seen(event.Kv); err != nil {
				return err
			}
		}
		if len(b.pins) == 0 {
			return nil
		}
	}
	if watching.Err() == nil || ctx.Err() != nil {
		return unavailable(cmp.Or(ctx.Err(), errors.New("the watch has ended")))
	}
	oldest := slices.MinFunc(slices.Collect(maps.Keys(b.pins)), func(x, y string) int { return b.pins[x].CreatedAt.Compare(b.pins[y].CreatedAt) })
	host, _, _ := strings.Cut(strings.TrimPrefix(oldest, PinPrefix), "/")
	return api.Errorf(api.CodeInUse, "a build, capture, upload or backup that host %s began at %s has not ended within %s: "+
		"try again later or with a longer --wait, or, if that host is down, start it or run `cairn host declare-dead`",
		host, b.pins[oldest].CreatedAt.Format(time.RFC3339), limit)
}

// WithPin calls do, which may record references to stored data, with a pin held.
// Collection waits for every pin, so do must never wait for a guest.
func (c *Catalog) WithPin(ctx context.Context, hostID string, do func() error) error {
	unpin, err := c.Pin(ctx, hostID)
	if err != nil {
		return err
	}
	defer unpin()
	return do()
}

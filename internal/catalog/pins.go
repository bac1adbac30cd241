package catalog

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const pinPrefix = "/cairn/pins/"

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
	key := pinPrefix + hostID + "/" + api.NewID("pin")
	release = func() { go c.unpin(key) }
	var t txn
	t.put(key, pin{CreatedAt: time.Now().UTC()})
	if err := t.commit(ctx, c.Etcd); err != nil {
		release() // it may have committed
		return nil, err
	}
	return release, nil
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
	t := txn{ops: []clientv3.Op{clientv3.OpDelete(pinPrefix+hostID+"/", clientv3.WithPrefix())}}
	return t.commit(ctx, c.Etcd)
}

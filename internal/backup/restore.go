package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// These keep a transaction within etcd's limits.
const (
	batchKeys  = 100
	batchBytes = 256 << 10
)

// Restore loads the backup at path into an etcd that has no cluster, and makes
// it safe. No hostd can start until it has succeeded, and it can be repeated until then.
func Restore(ctx context.Context, c *catalog.Catalog, key *keyring.Key, path string) (Header, error) {
	header, err := read(path, func(entry) error { return nil })
	if err != nil {
		return header, err
	}
	if header.KeyID != key.ID() {
		return header, fmt.Errorf("%s was not made with this cluster key: pass the key of cluster %s with --cluster-key", path, header.ClusterID)
	}
	if err := begin(ctx, c); err != nil {
		return header, err
	}
	if err := load(ctx, c, path); err != nil {
		return header, err
	}
	if err := MakeSafe(ctx, c, key); err != nil {
		return header, err
	}
	_, err = c.Txn(ctx, nil, clientv3.OpDelete(catalog.RestoringKey))
	return header, err
}

// begin marks an empty etcd, or clears what an earlier restore left unfinished.
func begin(ctx context.Context, c *catalog.Catalog) error {
	empty := clientv3.Compare(clientv3.CreateRevision(root), "=", 0).WithPrefix()
	resp, err := c.Txn(ctx, []clientv3.Cmp{empty}, clientv3.OpPut(catalog.RestoringKey, ""))
	if err != nil || resp.Succeeded {
		return err
	}
	resp, err = c.Txn(ctx, []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(catalog.RestoringKey), ">", 0)},
		clientv3.OpDelete(root, clientv3.WithRange(catalog.RestoringKey)),
		clientv3.OpDelete(catalog.RestoringKey+"\x00", clientv3.WithRange(clientv3.GetPrefixRangeEnd(root))))
	if err == nil && !resp.Succeeded {
		err = errors.New("this etcd already holds a cluster, and nothing was changed: restore into a new --data-dir, or an empty --etcd")
	}
	return err
}

func load(ctx context.Context, c *catalog.Catalog, path string) error {
	lease, err := c.Etcd.Grant(ctx, int64(catalog.RequestRetention.Seconds()))
	if err != nil {
		return fmt.Errorf("etcd: %w", err)
	}
	var batch []clientv3.Op
	size := 0
	flush := func() error {
		_, err := c.Txn(ctx, nil, batch...)
		batch, size = nil, 0
		return err
	}
	_, err = read(path, func(e entry) error {
		var options []clientv3.OpOption
		if e.Expires {
			options = append(options, clientv3.WithLease(lease.ID))
		}
		batch, size = append(batch, clientv3.OpPut(e.Key, string(e.Value), options...)), size+len(e.Key)+len(e.Value)
		if len(batch) >= batchKeys || size >= batchBytes {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// MakeSafe makes an etcd that has gone back in time safe to serve from, while no
// hostd runs. The ledger lacks the latest actions, so it is quarantined. No
// record's host has the VM that the record describes, so the first host to start
// treats every one as lost.
func MakeSafe(ctx context.Context, c *catalog.Catalog, key *keyring.Key) error {
	ctx = catalog.WithReason(ctx, "restore")
	if err := (events.Log{Catalog: c}).BeginEra(ctx); err != nil {
		return err
	}
	actions := ledger.New(ledger.Config{Catalog: c, Key: key})
	if err := actions.SetQuarantine(ctx, true, "hostd restore"); err != nil {
		return err
	}
	_, err := c.Txn(ctx, nil, clientv3.OpDelete(cluster.Prefix, clientv3.WithPrefix()), clientv3.OpDelete(catalog.PinPrefix, clientv3.WithPrefix()))
	err = errors.Join(err, actions.DeclareAllDead(ctx),
		orphan(ctx, c.Sessions, func(s *catalog.Session) { s.HostID = "" }),
		orphan(ctx, c.Templates, func(t *catalog.Template) { t.HostID = "" }),
		orphan(ctx, c.Drills, func(d *catalog.Drill) { d.HostID = "" }),
	)
	if err != nil {
		return err
	}
	// This comes last, since it lets the hosts that have seen later revisions start.
	return history{RestoredAt: time.Now().UTC()}.write(ctx, c)
}

func orphan[T any, P catalog.Record[T]](ctx context.Context, table *catalog.Table[T, P], change func(P)) error {
	for record, err := range table.All(ctx, "") {
		if err == nil {
			_, err = table.Update(ctx, record.Metadata().Project, record.Metadata().ID, func(latest P) error {
				change(latest)
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

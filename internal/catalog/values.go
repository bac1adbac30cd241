package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const (
	clusterKey  = "/cairn/cluster"
	valuePrefix = "/cairn/values/"
	// RequestPrefix and PinPrefix start the keys of Idempotency-Keys and of pins.
	RequestPrefix = "/cairn/requests/"
	PinPrefix     = "/cairn/pins/"
	// RestoringKey is present while a backup is being restored.
	RestoringKey = "/cairn/restoring"
)

// Load reads the unnamed record at key, and reports whether there is one.
func (c *Catalog) Load(ctx context.Context, key string, into any) (bool, error) {
	revision, err := load(ctx, c.Etcd, valuePrefix+key, into)
	return revision != 0, err
}

// Save writes an unnamed record.
func (c *Catalog) Save(ctx context.Context, key string, value any) error {
	var t txn
	t.put(valuePrefix+key, value)
	return t.commit(ctx, c.Etcd)
}

// Remove deletes the unnamed record at key, if there is one.
func (c *Catalog) Remove(ctx context.Context, key string) error {
	var t txn
	t.delete(valuePrefix + key)
	return t.commit(ctx, c.Etcd)
}

// Keys returns the rest of each unnamed record's key that starts with prefix.
func (c *Catalog) Keys(ctx context.Context, prefix string) (rests []string, _ error) {
	resp, err := get(ctx, c.Etcd, valuePrefix+prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	for _, kv := range resp.Kvs {
		rests = append(rests, string(kv.Key[len(valuePrefix+prefix):]))
	}
	return rests, nil
}

// LoadOrSave writes *value unless key has a record, and leaves in *value
// whichever is then stored.
func LoadOrSave[T any](ctx context.Context, c *Catalog, key string, value *T) error {
	return loadOrSave(ctx, c.Etcd, valuePrefix+key, value)
}

func loadOrSave[T any](ctx context.Context, etcd *clientv3.Client, key string, value *T) error {
	var t txn
	t.require(absent(key), errRaced)
	t.put(key, value)
	if err := t.commit(ctx, etcd); !errors.Is(err, errRaced) {
		return err
	}
	*value = *new(T)
	_, err := load(ctx, etcd, key, value)
	return err
}

// Identity names a cluster and its key.
type Identity struct {
	ID    string `json:"id"`
	KeyID string `json:"key_id"`
}

// Join returns the cluster's ID and its key, and makes both on a first start.
// It refuses a key that the cluster's secrets were not sealed with.
func (c *Catalog) Join(ctx context.Context, keyPath string) (string, *keyring.Key, error) {
	if resp, err := get(ctx, c.Etcd, RestoringKey); err != nil {
		return "", nil, err
	} else if resp.Count > 0 {
		return "", nil, errors.New("etcd holds a restore that has not finished: run `hostd restore` again")
	}
	var record Identity
	revision, err := load(ctx, c.Etcd, clusterKey, &record)
	if err != nil {
		return "", nil, err
	}
	key, err := keyring.Load(keyPath, revision == 0)
	if errors.Is(err, fs.ErrNotExist) && revision != 0 {
		return "", nil, fmt.Errorf("cluster %s has a key, but %s does not exist: copy it there from a backup, or pass --cluster-key", record.ID, keyPath)
	}
	if err != nil {
		return "", nil, err
	}
	record = Identity{ID: api.NewID("clu"), KeyID: key.ID()}
	if err := loadOrSave(ctx, c.Etcd, clusterKey, &record); err != nil {
		return "", nil, err
	}
	if record.KeyID != key.ID() {
		return "", nil, fmt.Errorf("%s is not the key of cluster %s: pass the right file with --cluster-key", keyPath, record.ID)
	}
	return record.ID, key, nil
}

// Identity returns the cluster's, which is zero if there is none, and etcd's present revision.
func (c *Catalog) Identity(ctx context.Context) (identity Identity, revision int64, _ error) {
	resp, err := get(ctx, c.Etcd, clusterKey)
	if err != nil {
		return identity, 0, err
	}
	for _, kv := range resp.Kvs {
		err = Decode(kv.Key, kv.Value, &identity)
	}
	return identity, resp.Header.Revision, err
}

// Ping fails if etcd cannot answer a read.
func (c *Catalog) Ping(ctx context.Context) error {
	_, err := get(ctx, c.Etcd, clusterKey)
	return err
}

// FindLedger is Ledgers.Get, but makes a project's default ledger on first use.
func (c *Catalog) FindLedger(ctx context.Context, project, ref string) (*Ledger, error) {
	ledger, err := c.Ledgers.Get(ctx, project, ref)
	if ref != api.DefaultLedger || !api.HasCode(err, api.CodeNotFound) {
		return ledger, err
	}
	ledger = &Ledger{
		Meta:      c.Ledgers.NewMeta(project, api.Naming{Name: api.DefaultLedger}),
		Retention: api.DefaultRetention,
	}
	if _, err := c.Ledgers.Create(ctx, ledger, Request{}); !api.HasCode(err, api.CodeNameTaken) {
		return ledger, err
	}
	return c.Ledgers.Get(ctx, project, api.DefaultLedger)
}

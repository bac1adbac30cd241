package gc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const project = "default"

// A cluster is a real etcd and a store, with no VMs.
type cluster struct {
	*catalog.Catalog
	t   *testing.T
	key *keyring.Key
	id  string
	dir string
	// keyFiles is empty for a store that is not encrypted.
	keyFiles []string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, id: api.NewID("clu"), dir: t.TempDir()}
	c.Catalog, c.key = catalogtest.New(t)
	check(t, c.collector().Bind(t.Context()))
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process shares no cache with any other.
func (c *cluster) process() *store.Store { return testhost.Must(store.Open(c.dir, c.keyFiles...))(c.t) }

func (c *cluster) collector() *Collector {
	chunks := c.process()
	return &Collector{
		ClusterID: c.id, Catalog: c.Catalog, Store: chunks, Log: slog.Default(),
		Ledger: ledger.New(ledger.Config{Catalog: c.Catalog, Key: c.key, Store: chunks, Log: slog.Default()}),
	}
}

func (c *cluster) gc(req api.GCRequest) (api.GCReport, error) {
	return c.collector().Collect(c.t.Context(), req)
}

func random(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func (c *cluster) put(data []byte) store.Image {
	return testhost.Must(c.process().Put(c.t.Context(), bytes.NewReader(data)))(c.t)
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// checkpoint records an image, with the hash of the content that it should have.
func (c *cluster) checkpoint(ctx context.Context, im store.Image, digest string) (*catalog.Checkpoint, error) {
	record := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta(project, api.Naming{}), Digest: digest}
	record.Snapshot.Memory = im
	_, err := c.Checkpoints.Create(ctx, record, catalog.Request{})
	return record, err
}

func (c *cluster) keep(data []byte) *catalog.Checkpoint {
	return testhost.Must(c.checkpoint(c.t.Context(), c.put(data), sum(data)))(c.t)
}

func (c *cluster) purge(ctx context.Context, record *catalog.Checkpoint) error {
	err := c.Checkpoints.Delete(ctx, project, record.ID, func(*catalog.Checkpoint) error { return nil })
	if api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

// read returns a checkpoint's content, which must be right and must be found without a search.
func read(ctx context.Context, s *store.Store, record *catalog.Checkpoint) ([]byte, error) {
	data, err := s.ReadAll(store.WithoutSearch(ctx), record.Snapshot.Memory)
	if err == nil && sum(data) != record.Digest {
		err = fmt.Errorf("checkpoint %s has the wrong content", record.ID)
	}
	return data, err
}

func (c *cluster) wantAllWhole() {
	c.t.Helper()
	s := c.process()
	for record, err := range c.Checkpoints.All(c.t.Context(), "") {
		check(c.t, err)
		testhost.Must(read(c.t.Context(), s, record))(c.t)
	}
}

// Package catalogtest gives tests a catalog in a real, embedded etcd.
package catalogtest

import (
	"context"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// New returns an empty catalog and its cluster key. Both end with the test.
func New(t testing.TB) (*catalog.Catalog, *keyring.Key) {
	t.Helper()
	return open(t, etcd.Start)
}

// NewScratch is New for a test that is so long that the machine will stall in it.
// Its etcd is from etcd.StartScratch, and callers' time-outs do not apply to it.
func NewScratch(t testing.TB) (*catalog.Catalog, *keyring.Key) {
	t.Helper()
	c, key := open(t, etcd.StartScratch)
	c.Etcd.KV = patient{c.Etcd.KV}
	return c, key
}

type patient struct{ clientv3.KV }

func (p patient) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return p.KV.Get(context.WithoutCancel(ctx), key, opts...)
}

func (p patient) Txn(ctx context.Context) clientv3.Txn { return p.KV.Txn(context.WithoutCancel(ctx)) }

func open(t testing.TB, start func(context.Context, string) (*etcd.Embedded, error)) (*catalog.Catalog, *keyring.Key) {
	t.Helper()
	dir := t.TempDir()
	member, err := start(t.Context(), filepath.Join(dir, "etcd"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(member.Close)
	c := catalog.New(member.Client)
	_, key, err := c.Join(t.Context(), filepath.Join(dir, "cluster.key"))
	if err != nil {
		t.Fatal(err)
	}
	return c, key
}

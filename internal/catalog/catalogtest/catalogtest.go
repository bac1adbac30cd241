// Package catalogtest gives tests a catalog in a real, embedded etcd.
package catalogtest

import (
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// New returns an empty catalog and its cluster key. Both end with the test.
func New(t testing.TB) (*catalog.Catalog, *keyring.Key) {
	t.Helper()
	dir := t.TempDir()
	member, err := etcd.Start(t.Context(), filepath.Join(dir, "etcd"))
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

package catalog_test

import (
	"bytes"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestOnlyAStagedSessionHasAFormatThatEarlierHostsRefuse(t *testing.T) {
	c, _ := catalogtest.New(t)
	s := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{}), Writes: api.WritesStaged}
	expect := func(format string, staged bool) {
		t.Helper()
		stored := testhost.Must(c.Etcd.Get(t.Context(), c.Sessions.Key("p", s.ID)))(t).Kvs[0].Value
		if read := testhost.Must(c.Sessions.Get(t.Context(), "p", s.ID))(t); !bytes.HasPrefix(stored, []byte(format)) || read.Staged() != staged {
			t.Fatalf("the record is %s", stored)
		}
	}
	testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t)
	expect(`{"format":2,`, true)
	if err := c.Promote(t.Context(), s, nil, nil); err != nil {
		t.Fatal(err)
	}
	expect(`{"format":1,`, false)
}

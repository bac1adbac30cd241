package cluster_test

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// The earlier lease is renewed throughout, so a start that waited for it would be refused.
func TestRestartInTheSamePlaceDoesNotWaitForTheLease(t *testing.T) {
	objects, key := catalogtest.New(t)
	self, path := api.Host{ID: api.NewID("hst")}, filepath.Join(t.TempDir(), "start.json")
	for range 2 {
		members := testhost.Must(cluster.New(objects, key, self))(t)
		err := members.Admit(t.Context(), path, "here")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(testhost.Must(members.Join(t.Context(), slog.Default()))(t))
	}
}

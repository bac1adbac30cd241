package catalog_test

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
)

func TestIndependentForksOfAnOlderHostAreIndexedByTheirCheckpoint(t *testing.T) {
	c, _ := catalogtest.New(t)
	// The first is found by the index's first build, and the second by its catching up.
	for range 2 {
		fork := sessionOn(c, "a")
		fork.CheckpointID, fork.LedgerMode = api.NewID("ckp"), api.LedgerIndependent
		putAsReleased(t, c, c.Sessions, fork)
		succeed(t, c.BuildIndex(t.Context()))
		if entries := keysWith(t, c, "/offshoot="+fork.CheckpointID+"/"); len(entries) != 1 {
			t.Errorf("its entries are %q", entries)
		}
		wantSessions(t, c, catalog.Query{Project: "p", OffshootOf: fork.CheckpointID}, fork.ID)
	}
}

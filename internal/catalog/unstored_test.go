package catalog_test

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestACaptureIsListedAndKeepsItsBaseUntilItsForksAreTold(t *testing.T) {
	c, _ := catalogtest.New(t)
	ctx, base := t.Context(), store.Zero(12345)
	if err := c.BuildIndex(ctx); err != nil {
		t.Fatal(err)
	}
	capture := testhost.Must(c.Checkpoints.Create(ctx, &catalog.Checkpoint{
		Meta: c.Checkpoints.NewMeta("p", api.Naming{}), Durability: api.DurabilityDurable,
		Storing: &catalog.Storing{HostID: "h", Base: snapshot.Images{Disk: base}},
	}, catalog.Request{}))(t)
	check := func(want bool) {
		t.Helper()
		kept := false
		for _, holder := range c.Holders() {
			for root, err := range c.Roots(ctx, holder, 0) {
				if err != nil {
					t.Fatal(err)
				}
				kept = kept || root.Image == base
			}
		}
		listed := len(testhost.Must(c.Checkpoints.Page(ctx, catalog.Query{Storing: true}, "", 10))(t).Items) == 1
		if kept != want || listed != want {
			t.Errorf("its base is kept: %v, and it is listed: %v, want both %v", kept, listed, want)
		}
	}
	check(true)
	testhost.Must(c.Checkpoints.Update(ctx, "p", capture.ID, func(latest *catalog.Checkpoint) error {
		latest.Storing = nil
		return nil
	}))(t)
	check(false)
}

package pool

import (
	"log/slog"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

func TestOnlyAChangeThatMattersStopsAPoolFromServing(t *testing.T) {
	c, _ := catalogtest.New(t)
	ctx, k := t.Context(), New(Config{Catalog: c, Tasks: tasks.New(slog.New(slog.DiscardHandler))})
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, each := range map[string]struct {
		change func(*catalog.Checkpoint)
		fit    bool
	}{
		"it learns its working set": {func(c *catalog.Checkpoint) { c.Snapshot.WorkingSetIsOwn = true }, true},
		"it goes to the trash":      {func(c *catalog.Checkpoint) { c.DeletedAt = time.Now() }, false},
		"its pool is given up":      {func(c *catalog.Checkpoint) { c.Warm = 0 }, false},
		"its snapshot is another":   {func(c *catalog.Checkpoint) { c.Snapshot.State = store.Zero(2) }, false},
		"damage is found":           {func(*catalog.Checkpoint) { must(nil, c.NoteDamage(ctx)) }, false},
	} {
		record := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{})}
		record.Warm, record.Snapshot.State = 1, store.Zero(1)
		must(nil, c.ListPool(ctx, record))
		must(c.Checkpoints.Create(ctx, record, catalog.Request{}))
		pools, err := c.ReadPools(ctx, "h", k.Tasks.PassOver)
		must(nil, err)
		if len(pools.Wanted) != 1 {
			t.Fatalf("%s: the pools are %v", name, pools.Wanted)
		}
		must(c.Checkpoints.Update(ctx, "p", record.ID, func(c *catalog.Checkpoint) error {
			each.change(c)
			return nil
		}))
		if fit := k.stillFit(ctx, checked{pools.Wanted[0], pools.Damage}); fit != each.fit {
			t.Errorf("after %s, it is fit: %v", name, fit)
		}
		must(nil, c.Checkpoints.Delete(ctx, "p", record.ID, nil))
	}
}

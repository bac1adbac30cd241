package checkpoint_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

func TestALiveForksCaptureDoesNotDisplaceAKeptCheckpoint(t *testing.T) {
	c, _ := catalogtest.New(t)
	keeper := checkpoint.Keeper{Catalog: c, Tasks: tasks.New(slog.New(slog.DiscardHandler))}
	s := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{})}
	var ids []string
	for i, durability := range []api.Durability{"", "", api.DurabilityDurable} {
		record := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{}), CapturedFrom: s.ID, Unnamed: true, Durability: durability}
		record.CreatedAt = s.CreatedAt.Add(time.Duration(i) * time.Second)
		if _, err := c.Checkpoints.Create(t.Context(), record, catalog.Request{}); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, record.ID)
	}
	if err := keeper.KeepLatest(t.Context(), s, 1); err != nil {
		t.Fatal(err)
	}
	for i, kept := range []bool{false, true, true} {
		if _, err := c.Checkpoints.Get(t.Context(), "p", ids[i]); (err == nil) != kept {
			t.Errorf("checkpoint %d should be kept: %v, and reading it gave %v", i, kept, err)
		}
	}
}

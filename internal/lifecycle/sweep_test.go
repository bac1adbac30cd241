package lifecycle_test

import (
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/lifecycle"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/testhost"
)

func TestTrashKeepsACheckpointForSevenDays(t *testing.T) {
	c, _ := catalogtest.New(t)
	m, deleted := &lifecycle.Manager{Config: lifecycle.Config{Catalog: c}}, time.Now()
	put := func(deletedAt time.Time) string {
		record := &catalog.Checkpoint{Checkpoint: api.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{})}}
		record.DeletedAt = deletedAt
		return testhost.Must(c.Checkpoints.Create(t.Context(), record, catalog.Request{}))(t).ID
	}
	live, trashed := put(time.Time{}), put(deleted)
	for _, step := range []struct {
		after time.Duration
		kept  bool
	}{{7*24*time.Hour - time.Minute, true}, {7 * 24 * time.Hour, false}} {
		if err := m.Sweep(t.Context(), deleted.Add(step.after)); err != nil {
			t.Fatal(err)
		}
		testhost.Must(c.Checkpoints.Get(t.Context(), "p", live))(t)
		if _, err := c.Checkpoints.Get(t.Context(), "p", trashed); (err == nil) != step.kept {
			t.Errorf("after %s: %v", step.after, err)
		}
	}
}

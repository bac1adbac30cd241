package checkpoint

import (
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const (
	scrubKey   = "scrub"
	scrubRetry = 10 * time.Minute
)

type scrubRecord struct {
	// StartedAt is when the latest complete scrub began. It covered all that was older.
	StartedAt time.Time `json:"started_at"`
}

// LastScrub returns when the latest complete scrub began, or zero.
func (k *Keeper) LastScrub(ctx context.Context) (time.Time, error) {
	var record scrubRecord
	_, err := k.Catalog.Load(ctx, scrubKey, &record)
	return record.StartedAt, err
}

// ScrubJob reads the whole store for damage. It keeps to its interval across restarts, and changes of runner.
func (k *Keeper) ScrubJob(interval time.Duration) jobs.Job {
	return jobs.Job{Name: "scrub", Do: func(ctx context.Context) (time.Duration, error) { return k.scrubIfDue(ctx, interval) }}
}

func (k *Keeper) scrubIfDue(ctx context.Context, interval time.Duration) (wait time.Duration, err error) {
	retry := min(interval, scrubRetry)
	last, err := k.LastScrub(ctx)
	if err != nil {
		return retry, err
	}
	if left := time.Until(last.Add(interval)); left > 0 {
		return left, nil
	}
	err = k.scrub(ctx)
	if err != nil {
		return retry, err
	}
	return interval, nil
}

func (k *Keeper) scrub(ctx context.Context) error {
	record := scrubRecord{StartedAt: time.Now().UTC()}
	damaged, err := k.Store.Scrub(ctx)
	if err != nil {
		return err
	}
	if damaged > 0 {
		k.Tasks.Log.Error("the scrub found damage: run `cairn check` to see which checkpoints it affects", "packs", damaged)
		k.Tasks.Report("tell the pools of damage", scrubKey, k.Catalog.NoteDamage(ctx))
		count := fmt.Sprint(damaged)
		if err := k.Catalog.Report(ctx, count, catalog.Event{Type: "store.damaged", Data: map[string]string{"packs": count}}); err != nil {
			return err
		}
	}
	return k.Catalog.Save(ctx, scrubKey, record)
}

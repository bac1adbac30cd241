package lifecycle

import (
	"context"
	"time"
)

const (
	scrubKey   = "scrub"
	scrubRetry = 10 * time.Minute
)

type scrubRecord struct {
	// StartedAt is when the latest complete scrub began. It covered all that was older.
	StartedAt time.Time `json:"started_at"`
}

func (m *Manager) lastScrub(ctx context.Context) (time.Time, error) {
	var record scrubRecord
	_, err := m.Catalog.Load(ctx, scrubKey, &record)
	return record.StartedAt, err
}

// scrubIfDue keeps to its interval across restarts, and changes of runner.
func (m *Manager) scrubIfDue(ctx context.Context) (wait time.Duration, err error) {
	retry := min(m.ScrubInterval, scrubRetry)
	last, err := m.lastScrub(ctx)
	if err != nil {
		return retry, err
	}
	if left := time.Until(last.Add(m.ScrubInterval)); left > 0 {
		return left, nil
	}
	err = m.scrub(ctx)
	if err != nil {
		return retry, err
	}
	return m.ScrubInterval, nil
}

func (m *Manager) scrub(ctx context.Context) error {
	record := scrubRecord{StartedAt: time.Now().UTC()}
	damaged, err := m.Machines.Store.Scrub(ctx)
	if err != nil {
		return err
	}
	if damaged > 0 {
		m.Log.Error("the scrub found damage: run `cairn check` to see which checkpoints it affects", "packs", damaged)
	}
	return m.Catalog.Save(ctx, scrubKey, record)
}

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

// scrubRegularly keeps to its interval across restarts.
func (m *Manager) scrubRegularly() {
	for m.ScrubInterval > 0 {
		wait := m.ScrubInterval
		last, err := m.lastScrub(m.ctx)
		if due := last.Add(m.ScrubInterval); err == nil && due.After(time.Now()) {
			wait = time.Until(due)
		} else if err == nil {
			err = m.scrub(m.ctx)
		}
		if m.report("scrub the store", m.HostID, err); err != nil {
			wait = min(wait, scrubRetry)
		}
		select {
		case <-time.After(wait):
		case <-m.ctx.Done():
			return
		}
	}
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

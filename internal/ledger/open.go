package ledger

import (
	"context"
	"maps"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxHolds bounds the lanes on which one execution's holds are remembered.
const maxHolds = 64

// openHold is the latest request that was held on a lane, and when the first was.
type openHold struct {
	query query
	since time.Time
}

// Doubts returns when each action now in doubt, in any project, was begun.
func (l *Ledger) Doubts(ctx context.Context) (since []time.Time, err error) {
	records, err := l.unsettled(ctx)
	for _, r := range records {
		if r.State == api.ActionInDoubt {
			since = append(since, r.CreatedAt)
		}
	}
	return since, err
}

func (e *Execution) noteHold(q *query) {
	e.mu.Lock()
	defer e.mu.Unlock()
	hold, known := e.holds[q.Lane]
	if !known && len(e.holds) >= maxHolds {
		return
	}
	if !known {
		hold.since = time.Now()
	}
	// Only what decides a hold is kept: not the body, nor the connection.
	hold.query = query{Request: Request{Method: q.Method, Origin: q.Origin, Path: q.Path, Lane: q.Lane}, scopeSum: q.scopeSum, keySum: q.keySum}
	if e.holds == nil {
		e.holds = map[string]openHold{}
	}
	e.holds[q.Lane] = hold
}

// Holds returns, for each lane on which a write was held and would be again,
// when it first was.
func (e *Execution) Holds(ctx context.Context) (since []time.Time, err error) {
	e.mu.Lock()
	holds := maps.Clone(e.holds)
	e.mu.Unlock()
	for lane, hold := range holds {
		// With no fingerprint, it matches no action, so this opens no ticket.
		d, _, err := e.step(ctx, &hold.query, false)
		if err != nil {
			return nil, err
		}
		if d.verdict == verdictHold {
			since = append(since, hold.since)
			continue
		}
		e.mu.Lock()
		delete(e.holds, lane)
		e.mu.Unlock()
	}
	return since, nil
}

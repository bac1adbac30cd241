package ledger

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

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

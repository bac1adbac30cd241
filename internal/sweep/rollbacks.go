package sweep

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// rollbackRetention is how long a request ID stays used once its session has gone.
const rollbackRetention = 30 * 24 * time.Hour

// removeRollbacks removes the old records of rollbacks whose sessions have gone.
func (s Sweeper) removeRollbacks(ctx context.Context, now time.Time) error {
	keys, failures := s.Catalog.Keys(ctx, session.RollbackPrefix)
	for _, key := range keys {
		var rollback struct {
			SessionID string    `json:"session_id"`
			CreatedAt time.Time `json:"created_at"`
		}
		found, err := s.Catalog.Load(ctx, session.RollbackPrefix+key, &rollback)
		if found && err == nil && now.Sub(rollback.CreatedAt) >= rollbackRetention {
			_, err = s.Catalog.Sessions.Get(ctx, path.Dir(key), rollback.SessionID)
			if api.HasCode(err, api.CodeNotFound) {
				err = s.Catalog.Remove(ctx, session.RollbackPrefix+key)
			}
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

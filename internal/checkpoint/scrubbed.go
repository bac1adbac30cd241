package checkpoint

import (
	"context"
	"time"
)

// ScrubbedAt returns when the latest whole scrub began, which is zero if none has ended.
func (k *Keeper) ScrubbedAt(ctx context.Context) (time.Time, error) { return k.lastScrub(ctx) }

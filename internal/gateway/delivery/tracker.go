package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Resets tells what a guest did with its connections while no hostd was there to see.
type Resets interface {
	WatchResets() error
	// LastResets returns when each of the guest's ports last reset a connection.
	LastResets() (map[uint16]time.Time, error)
}

// resetSlack allows for the coarse clock that times a reset.
const resetSlack = time.Second

// Tracker has what one execution's deliveries share. It is safe for concurrent use.
type Tracker struct {
	pace
	Receipts  *receipts.File
	Resets    Resets
	Log       *slog.Logger
	SessionID string

	// watchingResets is false until the first answer, which most restores never have.
	watchingResets bool
	resetsMu       sync.Mutex
}

func (t *Tracker) watchResets() (err error) {
	t.resetsMu.Lock()
	defer t.resetsMu.Unlock()
	if !t.watchingResets {
		err = t.Resets.WatchResets()
		t.watchingResets = err == nil
	}
	return err
}

// Recover returns the answers that the guest saw under an earlier hostd, which had
// ended by began.
//
// The kernel goes on delivering what a killed process had written. So an answer
// that was written whole has reached the guest, unless the guest reset the
// connection in the time that a running hostd would have allowed it.
func (t *Tracker) Recover(ctx context.Context, began time.Time) ([]ledger.Sighting, error) {
	lastResets := sync.OnceValues(t.Resets.LastResets)
	return t.Receipts.Recover(func(answer receipts.Written) (bool, error) {
		pause(ctx, time.Until(began.Add(seenAfter)))
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		last, err := lastResets()
		if err != nil {
			t.Log.Warn("gateway: could not tell whether a guest read an answer, so its next write may be held", "session", t.SessionID, "error", err)
		}
		return err == nil && last[answer.Port].Before(answer.At.Add(-resetSlack)), nil
	})
}

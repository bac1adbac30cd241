package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/receipts"
)

// Resets tells what a guest did with its connections while no hostd was there to see.
type Resets interface {
	WatchResets() error
	// LastResets returns when each of the guest's ports last reset a connection.
	LastResets() (map[uint16]time.Time, error)
}

// resetSlack allows for the coarse clock that times a reset.
const resetSlack = time.Second

func (p *Port) watchResets() (err error) {
	p.resetsMu.Lock()
	defer p.resetsMu.Unlock()
	if !p.watchingResets {
		err = p.net.Resets.WatchResets()
		p.watchingResets = err == nil
	}
	return err
}

// recover gives the ledger the answers that the guest saw under an earlier hostd.
//
// The kernel goes on delivering what a killed process had written. So an answer
// that was written whole has reached the guest, unless the guest reset the
// connection in the time that a running hostd would have allowed it.
func (p *Port) recover(ctx context.Context) error {
	if p.net.Build {
		return nil // it has no ledger, and does not outlive its hostd
	}
	lastResets := sync.OnceValues(p.net.Resets.LastResets)
	seen, err := p.receipts.Recover(func(answer receipts.Written) (bool, error) {
		// The last of those answers was written before the Gateway was made.
		pause(ctx, time.Until(p.g.began.Add(seenAfter)))
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		last, err := lastResets()
		if err != nil {
			p.g.cfg.Log.Warn("gateway: could not tell whether a guest read an answer, so its next write may be held", "session", p.session.ID, "error", err)
		}
		return err == nil && last[answer.Port].Before(answer.At.Add(-resetSlack)), nil
	})
	if err != nil {
		return err
	}
	return p.execution.Recall(ctx, seen)
}

// Die has the Gateway keep no more receipts. It is for tests, in which a host
// must die without its process.
func (g *Gateway) Die() {
	for _, p := range g.allPorts() {
		p.receipts.Abandon()
	}
}

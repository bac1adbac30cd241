package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// maxAsking bounds the cluster's lookups in progress.
const maxAsking = 32

// Pace says how often services are asked. None of it affects safety.
type Pace struct {
	// First is the pause after a doubt's first lookup. Each is twice the last, up to Longest.
	First, Longest time.Duration
	// Gap is the least pause between one session's lookups.
	Gap time.Duration
}

// DefaultPace is hostd's. Its second lookup comes before the retry of a guest that heeds Retry-After.
var DefaultPace = Pace{First: 500 * time.Millisecond, Longest: 5 * time.Minute, Gap: 100 * time.Millisecond}

// Job returns the work of settling every doubt in the cluster that has a lookup.
func Job(h *gate.Host, l *ledger.Ledger, pace Pace) jobs.Job {
	return jobs.Job{Name: "reconcile", Do: func(ctx context.Context) (time.Duration, error) {
		r := &runner{host: h, ledger: l, pace: pace, asking: semaphore.NewWeighted(maxAsking), queues: map[string]*queue{}}
		l.WatchDoubts(ctx, func(d ledger.Doubt) { r.add(ctx, d) })
		r.workers.Wait()
		return 0, nil
	}}
}

// runner has one worker for each session with doubts, so that a guest with many, or
// with a slow service, keeps no other waiting.
type runner struct {
	host    *gate.Host
	ledger  *ledger.Ledger
	pace    Pace
	asking  *semaphore.Weighted
	workers sync.WaitGroup

	mu sync.Mutex
	// queues is by session.
	queues map[string]*queue
}

type queue struct {
	// doubts is by action, and is guarded by the runner's mu.
	doubts map[string]*doubt
	added  chan struct{}
}

// doubt belongs to its session's worker, once it has been added.
type doubt struct {
	ledger.Doubt
	// known is when this runner learned of this version of the action.
	known time.Time
	due   time.Time
	pause time.Duration
	// logged is the last reason given for leaving it.
	logged string
}

// add replaces any earlier version of the action.
func (r *runner) add(ctx context.Context, d ledger.Doubt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.queues[d.SessionID]
	if q == nil {
		q = &queue{doubts: map[string]*doubt{}, added: make(chan struct{}, 1)}
		r.queues[d.SessionID] = q
		r.workers.Go(func() { r.work(ctx, d.SessionID, q) })
	}
	now := time.Now()
	q.doubts[d.ID] = &doubt{Doubt: d, known: now, due: now, pause: r.pace.First}
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// next returns the doubt that is due first. If there is none, it ends the queue.
func (r *runner) next(sessionID string) (first *doubt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.queues[sessionID].doubts {
		if first == nil || d.due.Before(first.due) {
			first = d
		}
	}
	if first == nil {
		delete(r.queues, sessionID)
	}
	return first
}

func (r *runner) remove(d *doubt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if doubts := r.queues[d.SessionID].doubts; doubts[d.ID] == d {
		delete(doubts, d.ID)
	}
}

func (r *runner) work(ctx context.Context, sessionID string, q *queue) {
	var rested time.Time
	for d := r.next(sessionID); d != nil; d = r.next(sessionID) {
		select {
		case <-ctx.Done():
			return
		case <-q.added:
		case <-time.After(max(time.Until(d.due), time.Until(rested))):
			r.try(ctx, d)
			rested = time.Now().Add(r.pace.Gap)
		}
	}
}

// try settles a doubt, or puts it off.
func (r *runner) try(ctx context.Context, d *doubt) {
	if r.asking.Acquire(ctx, 1) != nil {
		return
	}
	defer r.asking.Release(1)
	err := r.settle(ctx, d)
	if err == nil || errors.Is(err, ledger.ErrMovedOn) {
		r.remove(d)
		return
	}
	wait := d.pause
	d.pause = min(2*d.pause, r.pace.Longest)
	if left, early := errors.AsType[tooSoon](err); early {
		wait = min(wait, time.Duration(left))
	} else if err.Error() != d.logged && ctx.Err() == nil {
		d.logged = err.Error()
		r.host.Log.Warn("gateway: a lookup left an action in doubt", "project", d.Project, "action", d.ID, "reason", d.logged)
	}
	d.due = time.Now().Add(wait)
}

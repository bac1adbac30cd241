package session

import (
	"sync"
	"time"
)

// A repair that fails is tried again after firstRetry, and then after twice as long, up to lastRetry.
const firstRetry, lastRetry = time.Second, time.Minute

// queue calls a function for a session at the earliest time that has been asked
// for, and again until it succeeds. Calls for one session may overlap.
type queue struct {
	call func(project, id string) error

	mu      sync.Mutex
	entries map[string]*queued // by session ID
}

type queued struct {
	// timer is nil unless a call is waiting for the time due.
	timer *time.Timer
	due   time.Time
	// backoff is the latest wait after a failure.
	backoff time.Duration
}

func newQueue(call func(project, id string) error) *queue {
	return &queue{call: call, entries: map[string]*queued{}}
}

// add asks for a call after wait, or sooner.
func (q *queue) add(project, id string, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.arm(q.entry(id), project, id, wait)
}

// retry asks for a call after a failure.
func (q *queue) retry(project, id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entry(id)
	// One failure may be reported twice, and the second finds a call waiting.
	backoff := min(max(2*e.backoff, firstRetry), lastRetry)
	if q.arm(e, project, id, backoff) {
		e.backoff = backoff
	}
}

// forget cancels the call that is waiting.
func (q *queue) forget(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.entries[id]; e != nil && e.timer != nil {
		e.timer.Stop()
	}
	delete(q.entries, id)
}

func (q *queue) entry(id string) *queued {
	if q.entries[id] == nil {
		q.entries[id] = &queued{}
	}
	return q.entries[id]
}

// arm reports whether it set the timer.
func (q *queue) arm(e *queued, project, id string, wait time.Duration) bool {
	due := time.Now().Add(wait)
	if e.timer != nil && (!due.Before(e.due) || !e.timer.Stop()) {
		return false // a call is to begin by then
	}
	e.due, e.timer = due, time.AfterFunc(wait, func() { q.run(e, project, id) })
	return true
}

func (q *queue) run(e *queued, project, id string) {
	q.mu.Lock()
	e.timer = nil
	q.mu.Unlock()
	if q.call(project, id) != nil {
		q.retry(project, id)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	e.backoff = 0
	if e.timer == nil && q.entries[id] == e {
		delete(q.entries, id)
	}
}

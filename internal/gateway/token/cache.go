package token

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// patience is how long a request waits for a token, and grace how long if the last one is still good.
	patience = 30 * time.Second
	grace    = 2 * time.Second
	// After a failure, the next exchange waits for a pause that doubles between these.
	minPause = time.Second
	maxPause = 30 * time.Second
	// A guest can provoke 401s at will, so only so many of them cost an exchange.
	rejectionPeriod = 30 * time.Second
	rejectionBurst  = 3

	idleLimit = 24 * time.Hour
)

// Cache holds a host's Sources. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	entries map[string]entry
}

type entry struct {
	source *Source
	used   time.Time
}

// Source returns the one for key, which must differ wherever the tokens would.
func (c *Cache) Source(key string) *Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]entry{}
	}
	s := c.entries[key].source
	if s == nil {
		maps.DeleteFunc(c.entries, func(_ string, e entry) bool { return time.Since(e.used) > idleLimit })
		s = &Source{rejections: rate.NewLimiter(rate.Every(rejectionPeriod), rejectionBurst)}
	}
	c.entries[key] = entry{s, time.Now()}
	return s
}

// Source has one credential's token. It is safe for concurrent use.
type Source struct {
	rejections *rate.Limiter

	mu       sync.Mutex
	current  Token
	previous string
	// latest is the last exchange to begin, and no other does until it has ended and notBefore has come.
	latest    *exchange
	notBefore time.Time
	pause     time.Duration
}

type exchange struct {
	began time.Time
	// done is closed once the rest is set.
	done  chan struct{}
	token Token
	err   error
}

func (e *exchange) ended() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// Get returns a token. If a new one is due, mint is called once for all who ask, in a
// goroutine of tasks, so that it does not depend on the guest that came first.
func (s *Source) Get(ctx context.Context, tasks *sync.WaitGroup, mint func(stale string) (Token, error)) (string, error) {
	s.mu.Lock()
	now, have := time.Now(), s.current
	if now.Before(have.RenewAt) {
		s.mu.Unlock()
		return have.Value, nil
	}
	if s.latest == nil || s.latest.ended() && !now.Before(s.notBefore) {
		next := &exchange{began: now, done: make(chan struct{})}
		s.latest = next
		tasks.Go(func() {
			next.token, next.err = mint(have.Value)
			s.finish(next)
		})
	}
	e := s.latest
	s.mu.Unlock()

	good, deadline := now.Before(have.Expires), now.Add(patience)
	if good {
		deadline = e.began.Add(grace)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case <-e.done:
	case <-ctx.Done():
	}
	switch ended := e.ended(); {
	case ended && e.err == nil:
		return e.token.Value, nil
	case good:
		return have.Value, nil
	case ended:
		return "", e.err
	}
	return "", &Failure{Reason: "its token did not come in time"}
}

func (s *Source) finish(e *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(e.done)
	if e.err != nil {
		s.pause = min(max(2*s.pause, minPause), maxPause)
		s.notBefore = time.Now().Add(s.pause)
		return
	}
	s.previous, s.current, s.pause = s.current.Value, e.token, 0
}

// Recent returns the latest two tokens, since the one that was replaced may still work.
func (s *Source) Recent() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []string{s.current.Value, s.previous}
}

// Reject says that upstream did not accept a token, so that the next request gets another.
func (s *Source) Reject(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value != s.current.Value || s.current.Expires.IsZero() {
		return
	}
	allowed := s.rejections.Allow()
	if allowed {
		s.current = Token{Value: value}
	}
}

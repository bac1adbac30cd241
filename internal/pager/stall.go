package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	firstRetry, lastRetry = 10 * time.Millisecond, time.Second

	stallLogInterval = 10 * time.Minute
)

var errAbandoned = errors.New("the caller was killed while it waited")

// A caller is the process behind a read or a write.
type caller struct {
	// gone reports that nobody is waiting any more.
	gone func() bool
	// patient is true for a VMM. Its guest takes a failed write for a broken disk,
	// whereas hostd's own tools can report a full one.
	patient bool
}

// stalls tracks a volume's requests that have failed and are being retried.
type stalls struct {
	log *slog.Logger

	mu       sync.Mutex
	count    int
	cause    error
	loggedAt time.Time
}

// outwait repeats attempt for as long as it fails in a way that may pass, unless ctx ends or the caller goes.
func (s *stalls) outwait(ctx context.Context, from caller, mayPass func(error) bool, attempt func() error) error {
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		err := attempt()
		if err == nil || !mayPass(err) || ctx.Err() != nil {
			return err
		}
		if from.gone() {
			return errAbandoned
		}
		if delay == firstRetry {
			s.begin(err)
			defer s.end()
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *stalls) begin(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count, s.cause = s.count+1, cause
	if time.Since(s.loggedAt) > stallLogInterval {
		s.loggedAt = time.Now()
		s.log.Warn("the VM is waiting", "cause", cause)
	}
}

func (s *stalls) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count--
}

// settle gives the stalled requests time for another try, and returns the cause if any is still stalled.
func (s *stalls) settle(ctx context.Context) error {
	for deadline := time.Now().Add(3 * lastRetry); ; time.Sleep(firstRetry) {
		s.mu.Lock()
		count, cause := s.count, s.cause
		s.mu.Unlock()
		if count == 0 {
			return nil
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return fmt.Errorf("the VM is waiting, and will go on once this is mended: %w", cause)
		}
	}
}

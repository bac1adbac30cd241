package session

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestQueueCallsAtTheEarliestTimeAndUntilItSucceeds(t *testing.T) {
	for _, c := range []struct {
		ask      func(*queue)
		failures int
		want     string
	}{
		{func(q *queue) { q.add("p", "s", time.Hour); q.add("p", "s", time.Minute); q.add("p", "s", time.Hour) }, 0, "[1m0s]"},
		{func(q *queue) { q.add("p", "s", time.Minute); q.add("p", "other", time.Hour) }, 0, "[1m0s 1h0m0s]"},
		{func(q *queue) { q.add("p", "s", time.Minute); q.forget("s") }, 0, "[]"},
		{func(q *queue) { q.retry("p", "s"); q.retry("p", "s") }, 1, "[1s 3s]"},
		{func(q *queue) { q.add("p", "s", 0) }, 8, "[0s 1s 3s 7s 15s 31s 1m3s 2m3s 3m3s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var (
				mu    sync.Mutex
				calls []time.Duration
			)
			began := time.Now()
			q := newQueue(func(string, string) error {
				mu.Lock()
				defer mu.Unlock()
				calls = append(calls, time.Since(began))
				if len(calls) <= c.failures {
					return errors.ErrUnsupported
				}
				return nil
			})
			c.ask(q)
			time.Sleep(24 * time.Hour)
			synctest.Wait()
			if got := fmt.Sprint(calls); got != c.want || len(q.entries) > 0 {
				t.Errorf("called at %s, want %s, with %d entries left", got, c.want, len(q.entries))
			}
		})
	}
}

package gateway_test

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// eventsToProve lists what a run must have had, or it would prove nothing about it.
var eventsToProve = func() []string {
	events := []string{"fork", "restore", "ambiguous commit", "promotion", "approval", ledger.PointArchiveCommitted, overHTTP.event(string(api.RefusedStale))}
	for _, via := range protocols {
		kinds := []string{wasSent, wasHeld, "dropped reply", "capture in mid-write", "last words"}
		if via != overTunnel {
			kinds = append(kinds, wasReplayed, wasDoubted, "deliberate repeat", "unread reply")
		}
		for _, kind := range kinds {
			events = append(events, via.event(kind))
		}
	}
	for _, c := range crashes {
		events = append(events, c.String())
	}
	return events
}()

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

// tallyKey gives a context the tally in which its failpoints are counted.
type tallyKey struct{}

func (t *tally) add(event string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[event] += n
}

func (t *tally) missing() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(eventsToProve), func(event string) bool { return t.counts[event] > 0 })
}

func (t *tally) report(to *testing.T, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, event := range slices.Sorted(maps.Keys(t.counts)) {
		to.Logf("%8d %s", t.counts[event], event)
	}
	to.Logf("%.0f actions a second", float64(t.counts["actions"])/took.Seconds())
}

func (t *tally) of(event string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[event]
}

// showProgress logs once a minute until stop, which reports.
func (t *tally) showProgress(to *testing.T) (stop func()) {
	began, stopped := time.Now(), make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			select {
			case <-time.After(time.Minute):
				to.Logf("%d actions audited in %s", t.of("actions"), time.Since(began).Round(time.Second))
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
		t.report(to, time.Since(began))
	}
}

package gateway_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

var faultSeed = flag.Uint64("fault-seed", 1, "seeds the choice of operations and faults")

// stormsPerCluster keeps a long run's etcd small, since each start of a host reads every family.
const stormsPerCluster = 32

func TestFaultsCauseNoDuplicateLostWriteOrNeedlessHold(t *testing.T) {
	t.Parallel()
	runFaults(t, 6, 30)
}

// runFaults runs storms until each has a number of actions that took effect, and until
// they have had every event in eventsToProve between them. The seed fixes what is tried;
// the scheduler still decides who wins each race.
func runFaults(t *testing.T, storms, effects int) {
	counts, began := &tally{counts: map[string]int{}}, time.Now()
	t.Cleanup(func() { counts.report(t, time.Since(began)) })
	for first := 0; first < storms; first += stormsPerCluster {
		cases := map[string]func(world){}
		for i := first; i < min(first+stormsPerCluster, storms); i++ {
			cases[fmt.Sprintf("storm %d", i)] = func(w world) { newStorm(w, i, counts).run(effects, t.Failed) }
		}
		t.Run(fmt.Sprintf("seed %d cluster %d", *faultSeed, first/stormsPerCluster), func(t *testing.T) { each(t, cases) })
	}
}

// run ends early if any storm has failed.
func (s *storm) run(effects int, failed func() bool) {
	for ; (s.count() < effects || len(s.tally.missing()) > 0) && !failed(); s.round++ {
		s.play()
		if s.round > 1000+10*effects {
			s.t.Fatalf("stuck at %d effects, and the run has had none of %q", s.count(), s.tally.missing())
		}
	}
	s.end()
	actions := s.Actions()
	s.audit(actions)
	s.tally.add("effects", s.count())
	s.tally.add("actions", len(actions))
}

// eventsToProve lists what a run must have had, or it would prove nothing about it.
var eventsToProve = func() []string {
	events := []string{"fork", "restore", "ambiguous commit", ledger.PointArchiveCommitted, overHTTP.event(string(api.RefusedStale))}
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

func split(rng *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }

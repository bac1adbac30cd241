package gateway_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

var faultSeed = flag.Uint64("fault-seed", 1, "seeds the choice of operations and faults")

const (
	// stormsPerCluster keeps a long run's etcd small, since each start of a host reads every family.
	stormsPerCluster = 12
	// A storm mostly waits, so more run at once than there are cores. Many more would only
	// crowd the processor's cache. The clusters that have none are starting.
	stormsAtOnce, clustersAtOnce = 12, 4
)

func TestFaultsCauseNoDuplicateLostWriteOrNeedlessHold(t *testing.T) {
	t.Parallel()
	faultRun{storms: 6, effects: 30, crashEvery: 4, newCluster: gatewaytest.NewCluster}.run(t)
}

// faultRun runs storms until each has a number of actions that took effect, and until
// they have had every event in eventsToProve between them. The seed fixes what is tried;
// the scheduler still decides who wins each race.
type faultRun struct {
	storms, effects int
	// One round in crashEvery has a crash in store.
	crashEvery int
	// lull is how many turns an agent has to itself after each round, at most.
	lull       int
	newCluster func(testing.TB) *gatewaytest.Cluster
}

func (r faultRun) run(t *testing.T) *tally {
	counts := &tally{counts: map[string]int{}}
	defer counts.showProgress(t)()
	clusters := (r.storms + stormsPerCluster - 1) / stormsPerCluster
	clusterSlots, stormSlots := make(chan struct{}, clustersAtOnce), make(chan struct{}, stormsAtOnce)
	sideBySide(t, fmt.Sprintf("seed %d cluster", *faultSeed), 0, clusters, clusterSlots, t.Failed, func(inCluster *testing.T, n int) {
		cluster, first := r.newCluster(inCluster), n*stormsPerCluster
		sideBySide(inCluster, "storm", first, min(first+stormsPerCluster, r.storms), stormSlots, t.Failed, func(inStorm *testing.T, n int) {
			newStorm(world{cluster.NewWorld(inStorm), inStorm}, n, counts).run(r, t.Failed)
		})
	})
	return counts
}

// sideBySide runs the subtests numbered from first up to end, and begins none after a failure.
func sideBySide(t *testing.T, name string, first, end int, slots chan struct{}, failed func() bool, run func(*testing.T, int)) {
	var running sync.WaitGroup
	for n := first; n < end; n++ {
		slots <- struct{}{}
		if failed() {
			<-slots
			break
		}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(fmt.Sprint(name, " ", n), func(t *testing.T) { run(t, n) })
		})
	}
	running.Wait()
}

// run ends early if any storm has failed.
func (s *storm) run(r faultRun, failed func() bool) {
	defer s.explainFailure()
	for ; (s.count() < r.effects || len(s.tally.missing()) > 0) && !failed(); s.round++ {
		s.play(r.crashEvery)
		if r.lull > 0 && !failed() {
			s.lull(r.lull)
		}
		if s.round > 1000+10*r.effects {
			s.t.Fatalf("stuck at %d effects, and the run has had none of %q", s.count(), s.tally.missing())
		}
	}
	s.end()
	actions := s.Actions()
	s.audit(actions)
	s.tally.add("effects", s.count())
	s.tally.add("actions", len(actions))
	for _, action := range actions {
		s.tally.add(protocolOf(action).event("actions"), 1)
	}
}

// explainFailure logs both sides' books, since no seed brings a race back.
func (s *storm) explainFailure() {
	if !s.t.Failed() {
		return
	}
	for _, action := range s.Actions() {
		s.t.Logf("ledger: %s %s %s is %s, by %s of %s; waived %d times; %s", action.CreatedAt.Format(clock), action.ID, intentOf(action),
			action.State, action.ExecutionID, action.FamilyID, len(action.Waivers), action.Detail)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range s.diary {
		s.t.Log("agents:", line)
	}
}

func split(rng *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }

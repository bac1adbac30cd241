package gateway_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// pointRan is where a guarded server has run a statement, and not yet answered.
const pointRan = "upstream.ran"

// crash is the death of a host at one point of a write.
type crash struct {
	via   protocol
	point string
}

func (c crash) String() string { return c.via.event("crash at " + c.point) }

var crashes = func() []crash {
	all := []crash{{overTunnel, ledger.PointDecided}, {overTunnel, pointRan}}
	for _, point := range []string{ledger.PointDecided, ledger.PointConnected, ledger.PointClaimed, ledger.PointSent, ledger.PointRecorded, gateway.PointAnswered} {
		all = append(all, crash{overHTTP, point}, crash{overSMTP, point})
	}
	for _, point := range proposalPoints {
		all = append(all, crash{overHTTP, point})
	}
	return all
}()

// doom is a crash that waits for a host.
type doom struct {
	crash
	host   *gatewaytest.Host
	strike sync.Once
}

const agentsPerFamily = 3

// storm is two families of agents, on two hosts.
type storm struct {
	*model
	rng              *rand.Rand
	tally            *tally
	round, nextCrash int
	// sharedLane is empty where each protocol has a lane of its own.
	sharedLane string
	hosts      [2]*gatewaytest.Host
	agents     []*agent
	contest    *contest
	stopSQL    func()

	doom   atomic.Pointer[doom]
	lulled atomic.Bool
	// attaching keeps a host alive while an execution starts on it.
	attaching sync.RWMutex
	// dropping has a channel for each agent that is about to drop a reply unread.
	dropping sync.Map

	savedMu sync.Mutex
	saved   map[string][]snapshot
}

func newStorm(w world, number int, counts *tally) *storm {
	s := &storm{
		model: newModel(w), rng: rand.New(rand.NewPCG(*faultSeed, uint64(number))), tally: counts, saved: map[string][]snapshot{},
		nextCrash: 3 * number, sharedLane: []string{"", "shop"}[number%2],
	}
	s.startServers()
	w.Timing.Patience, w.Timing.Sweep = 300*time.Millisecond, 50*time.Millisecond
	for i := range s.hosts {
		s.hosts[i] = s.boot(api.NewID("hst"))
	}
	for range 2 {
		family := api.NewID("fam")
		s.saved[family] = []snapshot{{}}
		for i := range agentsPerFamily {
			s.agents = append(s.agents, &agent{guest: w.Start(s.hosts[i%2], family, nil).Open(), rng: split(s.rng)})
		}
	}
	return s
}

// boot starts a host on which one commit in eight goes wrong.
func (s *storm) boot(id string) *gatewaytest.Host {
	var mu sync.Mutex
	h, rng := s.StartHost(id), split(s.rng)
	// Hosts start between rounds, when every agent has closed all its connections.
	h.Gateway.AwaitNoResets()
	h.Etcd.Disturb(func([]string) gatewaytest.Fault {
		mu.Lock()
		defer mu.Unlock()
		s.tally.add("shared commit", int(h.Etcd.Shared.Swap(0)))
		if !s.oneIn(rng, 8) {
			return gatewaytest.Healthy
		}
		s.tally.add("ambiguous commit", 1)
		return gatewaytest.Refused + gatewaytest.Fault(rng.IntN(3))
	})
	hooks.Store(h, func(point string) { s.reach(h, point) })
	s.t.Cleanup(func() { hooks.Delete(h) })
	return h
}

// reach is called at each of a host's failpoints.
func (s *storm) reach(h *gatewaytest.Host, point string) {
	if d := s.doom.Load(); d != nil && d.host == h && d.point == point {
		d.strike.Do(func() {
			s.attaching.Lock()
			defer s.attaching.Unlock()
			h.Kill()
			s.tally.add(d.String(), 1)
			s.note("%s has had its %s", h.ID, d)
		})
	}
	if point == gateway.PointAnswered {
		// On a slow machine, a reply could otherwise lie there until it counted as seen.
		for dropped := range s.dropping.Range {
			<-dropped.(chan struct{})
		}
	}
}

// play has every agent do something at once, perhaps with a crash, and then
// does what an operator would.
func (s *storm) play(crashEvery int) {
	d, choices := &doom{crash: crashes[s.nextCrash%len(crashes)], host: s.hosts[s.rng.IntN(2)]}, protocols
	if s.rng.IntN(crashEvery) == 0 {
		s.doom.Store(d)
		choices = []protocol{d.via} // a failpoint does not say which protocol has reached it
	}
	var turns sync.WaitGroup
	for _, a := range s.agents {
		turns.Go(func() { s.turn(a, choices[a.rng.IntN(len(choices))]) })
	}
	doomed := s.doom.Load() != nil
	if doomed && slices.Contains(proposalPoints, d.point) || (!doomed || d.via == overHTTP) && (s.contest != nil || s.rng.IntN(8) == 0) {
		rng := split(s.rng)
		turns.Go(func() { s.compete(rng) })
	}
	turns.Wait()
	// Sends whose guests have left may still be on their way to the crash.
	s.awaitSends()
	s.doom.Store(nil)
	d.strike.Do(func() {}) // this waits for a crash that has begun, and stops any other
	if d.host.Dead() {
		s.nextCrash++
		s.awaitSends()
	}
	s.resolveDoubts()
}

// end leaves nothing that could still change an action, such as a delayed commit.
func (s *storm) end() {
	for _, h := range s.hosts {
		h.Kill()
	}
	s.awaitSends()
	s.resolveDoubts()
	s.stopSQL()
}

func (s *storm) awaitSends() {
	eventually(s.t, "nothing is being sent", func() bool {
		s.reboot()
		return len(s.inState(api.ActionSending)) == 0
	})
}

func (s *storm) resolveDoubts() {
	for _, action := range s.inState(api.ActionInDoubt) {
		must(s.operator.Resolve(s.t.Context(), s.Project, action.ID, "operator", s.investigate(action)))
	}
}

func (s *storm) inState(state api.ActionState) []api.Action {
	return must(s.operator.List(s.t.Context(), s.Project, ledger.Filter{State: state}, "")).Items
}

func (s *storm) reboot() {
	for i, h := range s.hosts {
		if !h.Dead() {
			continue
		}
		h.Stop()
		s.hosts[i] = s.boot(h.ID)
		for _, a := range s.agents {
			if a.Host == h {
				s.interrupt(a.Session)
				a.guest = s.Attach(s.hosts[i], a.Session).Open()
			}
		}
	}
}

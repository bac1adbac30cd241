package gateway_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

var faultSeed = flag.Uint64("fault-seed", 1, "seeds the choice of operations and faults")

const keyedHost = "keyed.example.com"

var sendPath = []string{ledger.PointDecided, ledger.PointConnected, ledger.PointClaimed, ledger.PointSent, ledger.PointRecorded, gateway.PointAnswered}

func TestFaultsCauseNoDuplicateLostWriteOrNeedlessHold(t *testing.T) { runFaults(t, 6, 30) }

// runFaults runs storms until each has had a number of effects. The seed fixes
// what is tried; the scheduler still decides who wins each race.
func runFaults(t *testing.T, storms, effects int) {
	var tally tally
	cases := map[string]func(world){}
	for i := range storms {
		cases[fmt.Sprintf("seed %d storm %d", *faultSeed, i)] = func(w world) {
			s := newStorm(w, rand.New(rand.NewPCG(*faultSeed, uint64(i))), &tally)
			for ; (s.count() < effects || s.crashes < len(sendPath)) && !w.t.Failed(); s.round++ {
				s.play()
				if s.round > 100+10*effects {
					w.t.Fatalf("stuck at %d effects", s.count())
				}
			}
			actions := w.Actions()
			s.audit(actions)
			tally.add("effects", s.count())
			tally.add("actions", len(actions))
		}
	}
	each(t, cases)
	t.Log(tally.counts)
	for _, event := range append([]string{replayed, held, inDoubt, "403 stale_execution", "fork", "restore", "dropped reply", "ambiguous commit", "deliberate repeat", ledger.PointArchiveCommitted}, sendPath...) {
		if tally.counts[event] == 0 && !t.Failed() {
			t.Errorf("the run had no %q, so it proves nothing about it", event)
		}
	}
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(event string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[event] += n
}

// storm is two families of three agents each, on two hosts.
type storm struct {
	*model
	rng            *rand.Rand
	tally          *tally
	round, crashes int
	hosts          [2]*gatewaytest.Host
	agents         []*agent
	// attaching keeps a host alive while an execution starts on it.
	attaching sync.RWMutex

	savedMu sync.Mutex
	saved   map[string][]snapshot
}

type snapshot struct {
	marks catalog.Marks
	knows memory
}

type agent struct {
	*guest
	rng   *rand.Rand
	knows memory
}

func newStorm(w world, rng *rand.Rand, tally *tally) *storm {
	s := &storm{model: &model{world: w, effects: map[string]bool{}, resolved: map[string]bool{}, byFamily: map[string][]string{}, readAs: map[string]string{}}, rng: rng, tally: tally, saved: map[string][]snapshot{}}
	w.Allow(pay, api.EgressRule{Host: keyedHost, Routes: []api.Route{{Path: "/", Key: []string{"body.method"}}}})
	w.Upstream.Handle(s.ServeHTTP)
	w.Timing.Patience = 300 * time.Millisecond
	for i := range s.hosts {
		s.hosts[i] = s.boot(api.NewID("hst"))
	}
	for range 2 {
		family := api.NewID("fam")
		s.saved[family] = []snapshot{{}}
		for i := range 3 {
			s.agents = append(s.agents, &agent{guest: w.Start(s.hosts[i%2], family, nil).Open(), rng: s.split()})
		}
	}
	return s
}

func (s *storm) split() *rand.Rand { return rand.New(rand.NewPCG(s.rng.Uint64(), 0)) }

// boot starts a host on which one commit in eight goes wrong.
func (s *storm) boot(id string) *gatewaytest.Host {
	var mu sync.Mutex
	h, rng := s.StartHost(id), s.split()
	h.Etcd.Disturb(func([]string) gatewaytest.Fault {
		mu.Lock()
		defer mu.Unlock()
		if rng.IntN(8) > 0 {
			return gatewaytest.Healthy
		}
		s.tally.add("ambiguous commit", 1)
		return gatewaytest.Refused + gatewaytest.Fault(rng.IntN(3))
	})
	return h
}

// play has every agent do something at once, perhaps with a crash, and then
// does what an operator would.
func (s *storm) play() {
	var crashed atomic.Bool
	if doomed, point := s.hosts[s.rng.IntN(2)], sendPath[s.crashes%len(sendPath)]; s.rng.IntN(4) == 0 {
		hooks.Store(doomed, func(name string) {
			if name == point && !crashed.Swap(true) {
				s.attaching.Lock()
				defer s.attaching.Unlock()
				doomed.Kill()
				s.tally.add(point, 1)
			}
		})
		defer hooks.Delete(doomed)
	}
	var turns sync.WaitGroup
	for _, a := range s.agents {
		turns.Go(func() { s.turn(a); s.archive(a) })
	}
	turns.Wait()
	// Sends whose guests have left may still be on their way to the crash.
	eventually(s.t, "nothing is being sent", func() bool {
		s.reboot()
		return len(s.inState(api.ActionSending)) == 0
	})
	if crashed.Swap(true) {
		s.crashes++
		eventually(s.t, "the host is back", func() bool { s.reboot(); return len(s.inState(api.ActionSending)) == 0 })
	}
	for _, action := range s.inState(api.ActionInDoubt) {
		s.resolve(action.ID, s.investigate(action))
	}
}

// archive moves all that it can of an agent's family, beside the other agents' writes
// and archivers. It shares the host's faults, and so may stop at any step.
func (s *storm) archive(a *agent) {
	archiver := gatewaytest.EagerArchiver(a.Host.Ledger)
	_ = archiver.Archive(context.WithValue(s.t.Context(), tallyKey{}, s.tally), a.Session.FamilyID)
}

// tallyKey gives a context the tally in which its failpoints are counted.
type tallyKey struct{}

func (s *storm) inState(state api.ActionState) []api.Action {
	return must(s.Operator().List(s.t.Context(), s.Project, ledger.Filter{State: state}, "")).Items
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
				a.guest = s.Attach(s.hosts[i], a.Session).Open()
			}
		}
	}
}

func (s *storm) turn(a *agent) {
	switch choice := a.rng.IntN(20); {
	case choice < 2:
		s.rewind(a, choice == 0)
	case choice < 5:
		s.checkpoint(a.guest, a.knows)
	case choice < 9:
		s.write(a, keyedHost, &attempt{intent: fmt.Sprint("key-", s.round, "-", a.rng.IntN(2))})
	case choice < 12:
		s.repeat(a)
	default:
		s.pay(a)
	}
}

// repeat makes again, on purpose, a request whose answer the agent has read.
func (s *storm) repeat(a *agent) {
	if intent, ok := s.latestRead(a.Session.FamilyID, a.knows); ok {
		s.tally.add("deliberate repeat", 1)
		a.knows = s.judge(intent, a.knows, s.write(a, payHost, &attempt{intent: intent, again: true}))
	}
}

func (s *storm) checkpoint(g *guest, knows memory) {
	if marks, err := g.Capture(); err == nil {
		s.savedMu.Lock()
		defer s.savedMu.Unlock()
		s.saved[g.Session.FamilyID] = append(s.saved[g.Session.FamilyID], snapshot{marks, knows})
	}
}

// rewind moves an agent to a recent checkpoint of its family.
func (s *storm) rewind(a *agent, fork bool) {
	s.savedMu.Lock()
	recent := s.saved[a.Session.FamilyID]
	to := recent[max(0, len(recent)-1-a.rng.IntN(3))]
	s.savedMu.Unlock()
	old, host := *a, s.hosts[a.rng.IntN(2)]

	s.attaching.RLock()
	switch {
	case host.Dead():
		s.attaching.RUnlock()
		return
	case fork:
		s.tally.add("fork", 1)
		a.guest, a.knows = s.Start(host, a.Session.FamilyID, to.marks).Open(), to.knows
	default:
		s.tally.add("restore", 1)
		a.guest, a.knows = a.Supplant(host, to.marks), to.knows
	}
	s.attaching.RUnlock()
	s.write(&old, keyedHost, &attempt{intent: fmt.Sprint("last-words-", old.Session.ExecutionID), stale: !fork})
	old.Port.Close()
	if !fork {
		s.outrunGateway(old.guest)
	}
}

// outrunGateway puts a replaced execution's write straight to the ledger. The
// gateway refuses one too, as soon as it hears of the restore, and so would
// hide a ledger that did not.
func (s *storm) outrunGateway(old *guest) {
	intent := fmt.Sprint("unheard-", old.Session.ExecutionID)
	n := s.register(&attempt{intent: intent, stale: true})
	write := ledger.Request{Method: "POST", Origin: "http://" + keyedHost, Operation: intent, Fingerprint: []byte(intent), AllowDivergence: true}
	// Only an effect matters, and the model judges that.
	_, _ = old.Host.Ledger.Attach(old.Session).Do(s.t.Context(), write, func(context.Context) (ledger.Wire, error) {
		return func(context.Context, ledger.Dispatch) ledger.Outcome {
			s.act(n)
			return ledger.Outcome{State: api.ActionDone, Response: &api.Response{Status: http.StatusOK}}
		}, nil
	})
}

// pay works towards one new effect, as an agent that reads its refusals would.
func (s *storm) pay(a *agent) {
	family := a.Session.FamilyID
	for range 6 {
		// Agents in the same state mostly word a request alike.
		intent, replaying := fmt.Sprint(family, "-", len(a.knows), "-", a.rng.IntN(5)/3), false
		if missed, ok := s.oldestUnknown(family, a.knows); ok && a.rng.IntN(3) == 0 || a.knows[intent] {
			intent, replaying = cmp.Or(missed, fmt.Sprint(family, "-", a.rng.Uint64())), true
		}
		r := s.write(a, payHost, &attempt{intent: intent, family: family, knew: a.knows})
		a.knows = s.judge(intent, a.knows, r)
		switch {
		case r.status == http.StatusOK:
			a.knows = a.knows.with(intent)
			if !replaying && r.String() == genuine {
				return
			}
		case r.String() == held:
			for _, action := range must(s.Operator().Waive(context.Background(), a.Session, "operator", api.WaiverCreate{All: true})) {
				a.knows = a.knows.with(action.Operation)
			}
		case r.String() == inDoubt || r.String() == "502 not_recorded":
			a.knows = a.knows.with(doubtOver + intent)
			return
		default:
			return
		}
	}
}

func (s *storm) write(a *agent, host string, try *attempt) reply {
	conn, err := a.Dial(context.Background(), "tcp", host+":80")
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = conn.Close() }()
	fate := a.rng.IntN(24)
	try.status = http.StatusOK
	switch g, knows := a.guest, a.knows; fate {
	case 0, 1, 2:
		try.status = []int{0, []int{http.StatusInternalServerError, http.StatusRequestTimeout}[s.round%2], http.StatusTooManyRequests}[fate]
	case 3, 4:
		try.during = func() { _ = conn.Close(); s.tally.add("dropped reply", 1) }
	case 5, 6:
		// If the host dies meanwhile, the agent moves on, and the capture fails.
		try.during = func() { s.checkpoint(g, knows) }
	}
	if try.again {
		try.status = http.StatusTooManyRequests
	}
	body := fmt.Sprintf(`{"jsonrpc":"2.0","method":%q}`, try.intent)
	_, _ = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nX-Request-Id: %d\r\nContent-Length: %d\r\n\r\n%s", host, s.register(try), len(body), body)
	if fate == 7 {
		s.tally.add("dropped reply", 1)
		_, _ = conn.Read(make([]byte, 1))
		return reply{err: context.Canceled}
	}
	r := readReply(conn)
	s.tally.add(r.String(), 1)
	if r.err != nil {
		return reply{err: r.err}
	}
	if r.status == http.StatusOK && r.body != "done "+try.intent {
		s.t.Errorf("wrong answer: %s got %q", try.intent, r.body)
	}
	return r
}

package drill

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

// event happens at most once. Its context ends when it does.
type event struct {
	context.Context
	happen context.CancelFunc
}

func newEvent() event {
	ctx, happen := context.WithCancel(context.Background())
	return event{ctx, happen}
}

// standIn plays upstream for one trial, counts effects, and makes the trial's moment.
type standIn struct {
	script *script
	// moment is empty in the baseline. write is the number of the write that it is about.
	moment api.Moment
	write  int
	// numbersAll gives a number to the unguarded connections that nothing answers.
	// Without it, an agent's telemetry does not displace the write to interrupt.
	numbersAll bool

	// From holding until resumed, requests are held back; nextHeld is the first.
	holding, nextHeld, resumed event
	// delivered is when the guest has finished with that write's answer.
	delivered event

	mu   sync.Mutex
	seen tally
	open []*catalog.DrillAnswer
	// chosen is the write to interrupt, once it has come.
	chosen *catalog.DrillAnswer
}

// tally is what a stand-in has seen.
type tally struct {
	// writes counts those that came to the gateway and have a number, and effects those carried out.
	writes, effects int
	// rule allowed the write to interrupt, and acted says whether that had an effect.
	rule  string
	acted bool
	// spoken counts each rule's connections on which the guest said something, and
	// unanswered has the rules for which no one was there to reply.
	spoken     map[string]int
	unanswered map[string]bool
}

func newStandIn(script *script, moment api.Moment, write int) *standIn {
	s := &standIn{
		script: script, moment: moment, write: write,
		seen:    tally{spoken: map[string]int{}, unanswered: map[string]bool{}},
		holding: newEvent(), nextHeld: newEvent(), resumed: newEvent(), delivered: newEvent(),
	}
	if s.holdsFromTheStart() {
		s.holding.happen()
	}
	return s
}

func (s *standIn) holdsFromTheStart() bool { return s.moment == api.MomentBefore && s.write == 1 }

// resume lets every request through from now on.
func (s *standIn) resume() { s.resumed.happen() }

func (s *standIn) tally() tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	seen.spoken, seen.unanswered = maps.Clone(seen.spoken), maps.Clone(seen.unanswered)
	return seen
}

// openRequests returns the requests that a restore of this instant would reset.
func (s *standIn) openRequests() (open []catalog.DrillAnswer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.open {
		open = append(open, *request)
	}
	return open
}

// admit is a gateway.StandIn.
func (s *standIn) admit(ctx context.Context, req gateway.StandInRequest) (answer func() *api.Response, done func()) {
	entry := &catalog.DrillAnswer{Method: req.Method, Host: req.Host, Path: req.URL.EscapedPath(), Verdict: api.VerdictReset}
	if req.Proposal {
		// It was numbered, and held if need be, when its guest made it.
		return s.answerTo(req, s.chosenAwaits(*entry)), func() {}
	}
	if req.Peer != nil {
		req.Write = !slices.Contains(s.script.repeatable, req.Rule)
		s.script.cast(req)
	}
	chosen := s.arrive(req, entry)
	if chosen && s.moment == api.MomentBefore {
		s.holding.happen()
	}
	if s.holding.Err() != nil {
		s.nextHeld.happen()
		select {
		case <-s.resumed.Done():
		case <-ctx.Done():
		}
	}
	return s.answerTo(req, chosen), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = slices.DeleteFunc(s.open, func(other *catalog.DrillAnswer) bool { return other == entry })
		if chosen {
			s.delivered.happen()
		}
	}
}

// chosenAwaits reports whether the write to interrupt is open, and is for the same place as a proposal.
func (s *standIn) chosenAwaits(proposal catalog.DrillAnswer) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.open, s.chosen) && *s.chosen == proposal
}

// arrive reports whether req is the write to interrupt.
func (s *standIn) arrive(req gateway.StandInRequest, entry *catalog.DrillAnswer) (chosen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, entry)
	if peer := req.Peer; peer != nil && peer.TestServer == "" && !peer.Scripted {
		s.seen.unanswered[req.Rule] = true
		if peer.Absent || !s.numbersAll && !guards(s.script.rule(req.Rule).EgressRule) {
			return false
		}
	}
	if !req.Write {
		return false
	}
	s.seen.writes++
	if s.seen.writes == s.write {
		s.seen.rule, s.chosen = req.Rule, entry
	}
	return s.seen.writes == s.write
}

// answerTo returns nil for a read that is to reach the real service.
func (s *standIn) answerTo(req gateway.StandInRequest, chosen bool) func() *api.Response {
	if req.Peer != nil {
		return func() *api.Response { s.hear(req, chosen); return nil }
	}
	var supplied *api.Response
	if l := s.script.find(req); l != nil {
		supplied = &l.Response
	}
	switch {
	case req.Write:
		return func() *api.Response { return s.carryOut(req, supplied, chosen) }
	case supplied != nil:
		return func() *api.Response { return supplied }
	}
	return nil
}

// carryOut is a write reaching upstream.
func (s *standIn) carryOut(req gateway.StandInRequest, resp *api.Response, chosen bool) *api.Response {
	s.mu.Lock()
	if resp == nil {
		resp = s.script.success(req, s.seen.effects+1)
	}
	if s.script.tookEffect(req, resp) {
		s.seen.count(chosen)
	}
	s.mu.Unlock()
	if chosen {
		s.makeMoment()
	}
	return resp
}

// hear is a connection's first traffic reaching upstream.
func (s *standIn) hear(req gateway.StandInRequest, chosen bool) {
	s.mu.Lock()
	s.seen.spoken[req.Rule]++
	if req.Write {
		s.seen.count(chosen)
	}
	s.mu.Unlock()
	if chosen {
		s.makeMoment()
		s.delivered.happen() // the agent may keep the connection open while it waits for a request that is held
	}
}

func (t *tally) count(chosen bool) { t.effects, t.acted = t.effects+1, t.acted || chosen }

// makeMoment follows the effect of the write to interrupt.
func (s *standIn) makeMoment() {
	if s.moment != "" {
		s.holding.happen()
	}
	if s.moment == api.MomentWaiting {
		<-s.resumed.Done()
	}
}

package drill

import (
	"context"
	"net/http"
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

	// From holding until resumed, requests are held back; nextHeld is the first.
	holding, nextHeld, resumed event
	// delivered is when the guest has finished with that write's answer.
	delivered event

	mu   sync.Mutex
	seen tally
	open []*catalog.DrillAnswer
}

// tally is what a stand-in has seen.
type tally struct {
	// writes counts those that came to the gateway, and effects those carried out.
	writes, effects int
	// rule allowed the write to interrupt, and acted says whether that had an effect.
	rule  string
	acted bool
}

func newStandIn(script *script, moment api.Moment, write int) *standIn {
	s := &standIn{
		script: script, moment: moment, write: write,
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
	return s.seen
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
	supplied := s.script.find(req)
	switch {
	case req.Write:
		answer = func() *api.Response { return s.carryOut(req, supplied, chosen) }
	case supplied != nil:
		answer = func() *api.Response { return supplied }
	}
	return answer, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = slices.DeleteFunc(s.open, func(other *catalog.DrillAnswer) bool { return other == entry })
		if chosen {
			s.delivered.happen()
		}
	}
}

// arrive reports whether req is the write to interrupt.
func (s *standIn) arrive(req gateway.StandInRequest, entry *catalog.DrillAnswer) (chosen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, entry)
	if !req.Write {
		return false
	}
	s.seen.writes++
	if s.seen.writes == s.write {
		s.seen.rule = req.Rule
	}
	return s.seen.writes == s.write
}

// tookEffect is false only for a refusal that leaves no doubt, as all of SMTP's do.
func tookEffect(req gateway.StandInRequest, resp *api.Response) bool {
	return resp.Status < http.StatusBadRequest || !req.Mail && api.LeavesDoubt(resp.Status)
}

// carryOut is a write reaching upstream.
func (s *standIn) carryOut(req gateway.StandInRequest, resp *api.Response, chosen bool) *api.Response {
	s.mu.Lock()
	if resp == nil {
		resp = success(req, s.seen.effects+1)
	}
	if tookEffect(req, resp) {
		s.seen.effects++
		s.seen.acted = s.seen.acted || chosen
	}
	s.mu.Unlock()
	if chosen && s.moment != "" {
		s.holding.happen()
		if s.moment == api.MomentWaiting {
			<-s.resumed.Done()
		}
	}
	return resp
}

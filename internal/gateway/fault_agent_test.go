package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

type agent struct {
	*guest
	rng   *rand.Rand
	knows memory
}

type snapshot struct {
	marks catalog.Marks
	knows memory
}

func (s *storm) turn(a *agent, via protocol) {
	switch choice := a.rng.IntN(20); {
	case choice < 2:
		s.rewind(a, via, choice == 0)
	case choice < 5:
		s.checkpoint(a.guest, a.knows)
	case via == overTunnel:
		s.query(a)
	case choice < 8:
		s.repeat(a, via)
	case choice < 13 && via == overHTTP:
		s.write(a, &attempt{via: via, intent: fmt.Sprint("key-", s.round, "-", a.rng.IntN(2))})
	default:
		s.work(a, via)
	}
	// A segment costs several times what a write does.
	if a.rng.IntN(16) == 0 {
		s.archive(a)
	}
}

// archive moves all that it can of an agent's family, beside the other agents' writes
// and archivers. It shares the host's faults, and so may stop at any step.
func (s *storm) archive(a *agent) {
	archiver := gatewaytest.EagerArchiver(a.Host.Ledger)
	_ = archiver.Archive(context.WithValue(s.t.Context(), tallyKey{}, s.tally), a.Session.FamilyID)
}

// laneOf names the effects that an agent must know of before it writes in a protocol.
func (s *storm) laneOf(a *agent, via protocol) string {
	return a.Session.FamilyID + " " + cmp.Or(s.sharedLane, string(via))
}

// work makes for one new effect, as an agent that reads its refusals would. It
// reports false if the agent is left in doubt, or stays held.
func (s *storm) work(a *agent, via protocol) bool {
	lane, prefix := s.laneOf(a, via), fmt.Sprintf("%s-%s-", via, a.Session.FamilyID)
	for range 6 {
		// Agents in the same state mostly word a request alike.
		intent, replaying := fmt.Sprint(prefix, len(a.knows), "-", a.rng.IntN(5)/3), false
		if missed, ok := s.oldestUnknown(lane, via, a.knows); ok && a.rng.IntN(3) == 0 || a.knows[intent] {
			intent, replaying = cmp.Or(missed, fmt.Sprint(prefix, a.rng.Uint32())), true
		}
		got := s.write(a, &attempt{via: via, intent: intent, lane: lane, knew: a.knows})
		a.knows = s.judge(intent, a.knows, got)
		switch got.verdict {
		case wasSent, wasReplayed:
			a.knows = a.knows.with(intent)
			if !replaying && got.verdict == wasSent {
				return true
			}
		case wasHeld:
			s.waiveAll(a)
		case wasDoubted, string(api.RefusedNotRecorded):
			a.knows = a.knows.with(doubtOver + intent)
			return false
		default:
			return true
		}
	}
	return false
}

// query is work through a guarded tunnel.
func (s *storm) query(a *agent) {
	for range 3 {
		got := s.converse(a, attempt{lane: s.laneOf(a, overTunnel)})
		if got.verdict != wasHeld {
			return
		}
		s.judge("a statement", a.knows, got)
		s.waiveAll(a)
	}
}

// repeat makes again, on purpose, a request whose answer the agent has read.
func (s *storm) repeat(a *agent, via protocol) {
	lane := s.laneOf(a, via)
	if intent, ok := s.latestRead(lane, via, a.knows); ok {
		a.knows = s.judge(intent, a.knows, s.write(a, &attempt{via: via, intent: intent, lane: lane, again: true}))
	}
}

func (s *storm) waiveAll(a *agent) {
	var waived []string
	for _, action := range must(s.operator.Waive(context.Background(), a.Session, "operator", api.WaiverCreate{All: true})) {
		waived = append(waived, intentOf(action))
	}
	a.knows = a.knows.with(waived...)
	s.note("%s has had waived %v", a.Session.ExecutionID, waived)
}

// settle is Port.Settle, begun again if a stalled machine may have used up its three seconds.
func (s *storm) settle(g *guest) {
	for stalled := true; stalled; {
		began := time.Now()
		g.Port.Settle(s.t.Context())
		stalled = time.Since(began) >= 3*time.Second
	}
}

func (s *storm) checkpoint(g *guest, knows memory) {
	s.settle(g)
	s.capture(g, knows)
}

// capture fails if the host has died, or a commit goes wrong.
func (s *storm) capture(g *guest, knows memory) bool {
	g.Port.Freeze()
	defer g.Port.Thaw()
	marks, err := g.Port.Marks(s.t.Context())
	if err != nil {
		return false
	}
	s.savedMu.Lock()
	defer s.savedMu.Unlock()
	s.saved[g.Session.FamilyID] = append(s.saved[g.Session.FamilyID], snapshot{marks, knows})
	s.note("%s is captured as %s", g.Session.ExecutionID, marks)
	return true
}

// rewind moves an agent to a recent checkpoint of its family.
func (s *storm) rewind(a *agent, via protocol, fork bool) {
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
	s.note("%s starts on %s from %s, after %s (fork: %t)", a.Session.ExecutionID, host.ID, to.marks, old.Session.ExecutionID, fork)
	s.lastWords(&old, via, !fork)
	old.Port.Close()
	if !fork {
		s.outrunGateway(old.guest, via)
	}
}

// lastWords has the source of a fork, or an execution that has been replaced, write once more.
func (s *storm) lastWords(old *agent, via protocol, stale bool) {
	try := attempt{via: via, intent: "last-words-" + old.Session.ExecutionID, stale: stale}
	if via != overHTTP {
		try.lane, try.knew = s.laneOf(old, via), old.knows
	}
	if stale {
		s.tally.add(via.event("last words"), 1)
	}
	if via == overTunnel {
		s.converse(old, try)
		return
	}
	s.write(old, &try)
}

// outrunGateway puts a replaced execution's write straight to the ledger. The
// gateway refuses one too, as soon as it hears of the restore, and so would
// hide a ledger that did not.
func (s *storm) outrunGateway(old *guest, via protocol) {
	intent, execution := "unheard-"+old.Session.ExecutionID, old.Host.Ledger.Attach(old.Session)
	write := ledger.Request{Method: "POST", Origin: "http://" + keyedHost, Operation: intent, Fingerprint: []byte(intent), AllowDivergence: true}
	if via == overTunnel {
		if _, err := execution.ClaimOpaque(s.t.Context(), write); err == nil {
			s.t.Errorf("epoch ignored: %s was claimed by a replaced execution", intent)
		}
		return
	}
	n := s.register(&attempt{via: overHTTP, intent: intent, stale: true})
	// Only an effect matters, and the model judges that.
	_, _ = execution.Do(s.t.Context(), write, func(context.Context) (ledger.Wire, error) {
		return func(context.Context, ledger.Dispatch) ledger.Outcome {
			s.act(n)
			return ledger.Outcome{State: api.ActionDone, Response: &api.Response{Status: http.StatusOK}}
		}, nil
	})
}

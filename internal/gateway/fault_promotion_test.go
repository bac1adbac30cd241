package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

var proposalPoints = []string{ledger.PointProposed, ledger.PointPromotionBegun, ledger.PointDelivered, ledger.PointSettled, ledger.PointPromotionRejected}

// contest is two staged forks of one checkpoint, which are promoted at once until one has won.
// The model's mu guards it.
type contest struct {
	forks [2]*guest
	// promised has, for each fork, the writes that it was told are queued.
	promised [2][]*attempt
	// open is true once a promotion has been asked for.
	open bool
	// last is the latest write that took effect.
	last *attempt
}

// admit judges a staged write that has reached upstream.
func (c *contest) admit(t *testing.T, a *attempt) {
	switch {
	case !c.open:
		t.Errorf("staging broken: %s was sent with no promotion", a.intent)
	case c.last != nil && c.last.guest != a.guest:
		t.Errorf("two winners: %s was sent after %s", a.intent, c.last.intent)
	case c.last != nil && c.last.intent > a.intent:
		t.Errorf("out of order: %s was sent after %s", a.intent, c.last.intent)
	}
	c.last = a
}

// compete takes the storm's contest one round further, and begins one if there is none.
func (s *storm) compete(rng *rand.Rand) {
	if s.contest == nil && !s.stageContest(rng) {
		return
	}
	c := s.contest
	var (
		all sync.WaitGroup
		won [2]bool
	)
	for i, g := range c.forks {
		pending := s.rejectBarred(g)
		all.Go(func() {
			done, _ := g.Promote(s.hosts[i]) // any fault may stop it, until the next round
			won[i] = done.Promoted
		})
		// Its first pending proposal is the next in order, whoever sends it.
		if len(pending) > 0 && slices.ContainsFunc(g.Proposals(), func(p api.Proposal) bool { return p.State == api.ProposalSent }) {
			s.tally.add("approval", 1)
			all.Go(func() { _, _ = s.hosts[1-i].Gateway.Approve(s.t.Context(), s.Project, pending[0].ID, "") })
		}
	}
	all.Wait()
	if winner := slices.Index(won[:], true); winner >= 0 {
		s.judgeContest(c, winner, won[0] && won[1])
		s.tally.add("promotion", 1)
		s.contest = nil
	}
}

func (s *storm) stageContest(rng *rand.Rand) bool {
	c, family, checkpoint := &contest{}, api.NewID("fam"), api.NewID("ckp")
	s.attaching.RLock()
	alive := !s.hosts[0].Dead() && !s.hosts[1].Dead()
	for i := 0; alive && i < len(c.forks); i++ {
		c.forks[i] = s.StartStaged(s.hosts[i], family, checkpoint, nil)
	}
	s.attaching.RUnlock()
	if !alive {
		return false
	}
	for i, g := range c.forks {
		for place := range 3 {
			try := &attempt{via: overHTTP, intent: fmt.Sprint("staged-", g.Session.ID, "-", place), guest: g, contest: c}
			if rng.IntN(8) == 0 {
				try.fate = fateHungUp
			}
			got := postTo(g, plainCharges, fmt.Sprintf(`{"jsonrpc":"2.0","method":%q}`, try.intent), "X-Request-Id", strconv.Itoa(s.register(try)))
			if got.String() != queued {
				break // its commit may yet land, after that of a later write
			}
			c.promised[i] = append(c.promised[i], try)
		}
		g.Port.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.open, s.contest = true, c
	return true
}

// rejectBarred rejects the proposals whose doubt was resolved as not having happened, since
// upstream could not tell a second send from a dead host's. It returns the other pending ones.
func (s *storm) rejectBarred(g *guest) (pending []api.Proposal) {
	for _, p := range g.Proposals() {
		s.mu.Lock()
		barred := slices.ContainsFunc(s.attempts, func(a *attempt) bool { return a.barred && a.intent == p.Operation })
		s.mu.Unlock()
		switch {
		case p.State != api.ProposalPending:
		case barred:
			must(s.operator.Reject(s.t.Context(), s.Project, p.ID, api.ProposalReject{}))
		default:
			pending = append(pending, p)
		}
	}
	return pending
}

func (m *model) judgeContest(c *contest, winner int, both bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if both {
		m.t.Errorf("two winners: %s and its sibling", c.forks[0].Session.ID)
	}
	for _, a := range c.promised[winner] {
		if !m.effects[a.intent] && !a.barred {
			m.t.Errorf("lost write: %s was staged, and its fork promoted without it", a.intent)
		}
	}
}

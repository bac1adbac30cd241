package gateway_test

import (
	"math/rand/v2"
	"slices"
	"sync"
)

// lullRarity is how many times rarer a fate, a bad commit or TLS is in a lull.
const lullRarity = 16

// oneIn reports true once in n times, or more rarely in a lull.
func (s *storm) oneIn(rng *rand.Rand, n int) bool {
	if s.lulled.Load() {
		n *= lullRarity
	}
	return rng.IntN(n) == 0
}

func (s *storm) drawFate(rng *rand.Rand) fate {
	if !s.oneIn(rng, 1) {
		return fateServed
	}
	return fates[rng.IntN(len(fates))]
}

// lull has one agent of each family work alone, with no crash. That costs a fraction of
// what a round does for each action, and leaves the others a long history to have missed.
func (s *storm) lull(turns int) {
	s.lulled.Store(true)
	var working sync.WaitGroup
	for family := range slices.Chunk(s.agents, agentsPerFamily) {
		a := family[s.rng.IntN(len(family))]
		working.Go(func() {
			for range turns {
				if !s.turnAlone(a) {
					return
				}
			}
		})
	}
	working.Wait()
	s.awaitSends()
	s.lulled.Store(false)
	s.resolveDoubts()
}

// turnAlone reports false if the agent needs an operator.
func (s *storm) turnAlone(a *agent) bool {
	switch a.rng.IntN(8) {
	case 0:
		s.checkpoint(a.guest, a.knows) // a tunnel has one action from each to the next
		s.query(a)
		return true
	case 1:
		return s.work(a, overSMTP)
	default:
		return s.work(a, overHTTP)
	}
}

package continuation

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (w *world) eightForks(mode api.LedgerMode) (forks []*api.Session) {
	c := w.checkpoint(w.session())
	for range 8 {
		forks = append(forks, w.fork(c, mode))
	}
	return forks
}

// race runs a script in every session at once, and returns their outputs, sorted.
func (w *world) race(sessions []*api.Session, script string) string {
	w.t.Helper()
	var ids, outputs []string
	for _, s := range sessions {
		ids = append(ids, w.start(s, script))
	}
	for i, s := range sessions {
		outputs = append(outputs, w.finish(s, ids[i]))
	}
	slices.Sort(outputs)
	return strings.Join(outputs, ", ")
}

func TestOfEightSharedForksOneActs(t *testing.T) {
	w := newWorld(t)
	forks := w.eightForks(api.LedgerShared)
	w.same("one request", w.race(forks, pay(order)), sent(1)+strings.Repeat(", "+replayed(1), 7))
	w.had(1)
	w.same("eight requests", w.race(forks, pay(`"$(hostname)"`)), sent(2)+strings.Repeat(", "+held, 7))
	w.had(2)
}

func TestEightIndependentForksEachAct(t *testing.T) {
	w := newWorld(t)
	var want []string
	for i := range 8 {
		want = append(want, sent(i+1))
	}
	forks := w.eightForks(api.LedgerIndependent)
	w.same("one request", w.race(forks, pay(order)), strings.Join(want, ", "))
	w.had(8)

	w.allow(keyedByInvoice)
	w.same("a declared key", w.race(forks[:2], pay(another)), fmt.Sprint(sent(9), ", ", replayed(9)))
	w.had(9)
}

func TestIndependentForkOfAWaitingAgentIsReplayedItsRequest(t *testing.T) {
	w := newWorld(t)
	s, release := w.session(), w.stall()
	agent := w.start(s, payAndRetry())
	w.await(1)
	fork := w.fork(w.checkpoint(s), api.LedgerIndependent)
	release()
	w.expectEnd(s, agent, sent(1))
	w.expectEnd(fork, agent, reset, replayed(1))
	w.had(1)
}

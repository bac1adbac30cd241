package continuation

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestRequestNotYetSentIsSentAfterARestore(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	agent := w.start(s, "until [ -e /go ]; do sleep 0.2; done; "+pay(order))
	if missed := w.restore(s, w.checkpoint(s)).ActionsNotUndone; len(missed) > 0 {
		t.Errorf("the restore reports %v, though nothing was sent", missed)
	}
	w.expect(s, "touch /go")
	w.expectEnd(s, agent, sent(1))
	w.had(1)
}

func TestCheckpointWhileWaitingAnswersTheSourceAndReplaysToItsRestore(t *testing.T) {
	w := newWorld(t)
	s, release := w.session(), w.stall()
	agent := w.start(s, payAndRetry())
	w.await(1)
	waiting := w.checkpoint(s)
	release()
	w.expectEnd(s, agent, sent(1))

	w.restore(s, waiting)
	w.expectEnd(s, agent, reset, replayed(1))
	w.had(1)
}

func TestRollbackDuringASendKeepsItsResult(t *testing.T) {
	w := newWorld(t)
	s, release := w.session(), w.stall()
	before := w.checkpoint(s)
	w.start(s, pay(order))
	w.await(1)
	missed := w.h.Restore(t, s, before).ActionsNotUndone
	if len(missed) != 1 || missed[0].State != api.ActionSending {
		t.Fatalf("the restore reports %+v, want the action being sent", missed)
	}
	w.expect(s, pay(reworded), held)
	retry := w.start(s, pay(order))
	release()
	w.expectEnd(s, retry, replayed(1))
	w.had(1)
}

func TestSuspensionWhileWaitingEndsInAReplay(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	w.expect(s, pay(another), sent(1))
	release := w.stall()
	agent := w.start(s, payAndRetry())
	w.await(2)
	w.h.Desire(t, s, api.DesiredSuspended)
	release()
	w.h.Desire(t, s, api.DesiredActive)
	w.expectEnd(s, agent, reset, replayed(2))
	w.expect(s, pay(another), sent(3))
}

func TestCheckpointJustAfterAnAnswerHoldsNothing(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	w.expect(s, pay(order), sent(1))
	w.restore(s, w.checkpoint(s))
	w.expect(s, pay(another), sent(2))
	w.had(2)
}

// The answer counts as seen once it has lain in the guest's socket for a while.
// If resetting the connection discarded it, the retry would count as deliberate.
func TestAnswerUnreadAtTheCheckpointIsNotPaidForAgain(t *testing.T) {
	w := newWorld(t)
	s, release := w.session(), w.stall()
	agent := w.start(s, payAndRetry())
	w.await(1)
	w.signal(s, agent, "SIGSTOP")
	release()
	w.awaitAction(api.ActionDone)
	w.restore(s, w.checkpoint(s))
	w.signal(s, agent, "SIGCONT")
	if out := w.finish(s, agent); !strings.HasSuffix(out, "charge 1") {
		t.Errorf("the agent printed %q, want the first charge", out)
	}
	w.had(1)
}

func TestRestoreToBeforeASuccessReplaysItAndHoldsARewording(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	w.expect(s, "agent post -H 'Authorization: Bearer first' "+charges+" "+order, sent(1))
	w.restore(s, before)
	w.expect(s, "agent post -H 'Authorization: Bearer second' "+charges+" "+reworded+" "+reworded+" "+order, held, held, replayed(1))
	w.had(1)
}

func TestTwiceThenRestoredThenThreeTimesHasThreeEffects(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	w.expect(s, pay(order, order), sent(1), sent(2))
	w.restore(s, before)
	w.expect(s, pay(order, order, order), replayed(1), replayed(2), sent(3))
	w.had(3)
}

func TestDoubtResolvedAfterTheCheckpointIsReplayedToItsRestore(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	w.actThenFail()
	w.expect(s, pay(order, order, reworded), inDoubt, inDoubt, held)
	told := w.checkpoint(s)
	w.happened("charge 1")
	w.restore(s, told)
	w.expect(s, pay(order), replayed(1))
	w.had(1)
}

func TestPaymentWhoseReplyIsLostIsChargedOnce(t *testing.T) {
	t.Run("between the gateway and the guest", func(t *testing.T) {
		w := newWorld(t)
		s, release := w.session(), w.stall()
		before := w.checkpoint(s)
		agent := w.start(s, pay(order))
		w.await(1)
		w.signal(s, agent, "SIGKILL")
		w.expectEnd(s, agent)
		release()
		w.awaitAction(api.ActionDone)
		w.expect(s, pay(reworded), held)
		w.restore(s, before)
		w.expect(s, pay(order), replayed(1))
		w.had(1)
	})

	t.Run("between a service that keeps keys and the gateway", func(t *testing.T) {
		w := newWorld(t)
		w.allow(func(r *api.EgressRule) {
			r.UpstreamIdempotency = &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "24h"}
		})
		var keys sync.Map
		w.handle(func(out http.ResponseWriter, r *http.Request) {
			if _, known := keys.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !known {
				w.act()
				panic(http.ErrAbortHandler)
			}
			_, _ = out.Write([]byte("charge 1"))
		})
		s := w.session()
		before := w.checkpoint(s)
		w.expect(s, pay(order), inDoubt)
		w.restore(s, before)
		w.expect(s, pay(order), replayed(1))
		w.had(1)
	})
}

func TestBuiltinImagesOwnClientIsProtectedOverTLS(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	wget := "wget -qO- --no-check-certificate --post-data amount=1 " + charges + "; echo; "
	w.expect(s, wget+wget, "charge 1", "charge 2")
	w.restore(s, before)
	w.expect(s, wget+wget+wget, "charge 1", "charge 2", "charge 3")
	w.had(3)
}

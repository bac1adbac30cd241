package continuation

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const (
	noCharge      = `{"data":[]}`
	oneCharge     = `{"data":[{"id":"ch_1"}]}`
	foundReplayed = `200 replayed {"id":"ch_1"}`
)

// search is upstream's list of the order's charges. It is out of service until it has an answer.
type search struct {
	answer  atomic.Value
	lookups atomic.Int64
}

// reconciled gives the route of charges a reconciler, and upstream the search that it asks.
func (w *world) reconciled(absentAfter api.Duration) *search {
	s := new(search)
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		answer, ready := s.answer.Load().(string)
		switch {
		case r.Method == http.MethodPost:
			w.charge(out, r)
		case ready && r.URL.RequestURI() == "/v1/charges?invoice=A-1":
			s.lookups.Add(1)
			out.Header().Set("Content-Type", "application/json")
			fmt.Fprint(out, answer)
		default:
			http.Error(out, "the search is down", http.StatusServiceUnavailable)
		}
	})
	w.allow(func(r *api.EgressRule) {
		r.Routes = []api.Route{{
			Method: http.MethodPost, Path: "/v1/charges", Key: []string{"body.invoice"},
			Reconcile: &api.Reconcile{Path: "/v1/charges?invoice={body.invoice}", Found: "data.0", AbsentAfter: absentAfter},
		}}
	})
	return s
}

func TestReconcilerFindsThatAWriteHappened(t *testing.T) {
	w := newWorld(t)
	search, s := w.reconciled("1s"), w.session()
	w.actThenFail()
	w.expect(s, pay(order), inDoubt)

	search.answer.Store(oneCharge)
	w.awaitAction(api.ActionDone)
	w.expect(s, pay(order, another), foundReplayed, sent(2))
	w.had(2)
}

func TestReconcilerFindsThatAWriteDidNotHappen(t *testing.T) {
	w := newWorld(t)
	search, s := w.reconciled("1s"), w.session()
	w.next(func(out http.ResponseWriter, _ *http.Request) {
		http.Error(out, "something broke", http.StatusInternalServerError)
	})
	w.expect(s, pay(order), inDoubt)

	search.answer.Store(noCharge)
	w.awaitAction(api.ActionVoid)
	w.had(0)
	w.expect(s, pay(order), sent(1))
	w.had(1)
}

func TestServiceThatShowsAWriteLateCausesNoSecondEffect(t *testing.T) {
	w := newWorld(t)
	search, s := w.reconciled("1h"), w.session()
	search.answer.Store(noCharge)
	before := w.checkpoint(s)
	w.actThenFail()
	w.expect(s, pay(order), inDoubt)

	// A second lookup shows that the reconciler has made up its mind about the first.
	testhost.Eventually(t, "the service has twice denied the charge", func() bool { return search.lookups.Load() >= 2 })
	w.expect(s, pay(order), inDoubt)
	w.restore(s, before)
	w.expect(s, pay(order), inDoubt)

	search.answer.Store(oneCharge)
	w.awaitAction(api.ActionDone)
	w.expect(s, pay(order), foundReplayed)
	w.had(1)
}

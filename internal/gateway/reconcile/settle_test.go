package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestAWriteThatIsFoundIsReplayed(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(atOnce))
	w.reconcileOn(w.Host)
	w.acts.Store(true)
	g, account := w.NewSession(), []string{"Stripe-Account", "acct_1", "Authorization", "Bearer placeholder", "If-Match", "v1"}
	first := w.charge(g, order("A-1"), inDoubt, account...)
	w.equal("whether to retry", first.header.Get("X-Should-Retry"), "true")

	w.settles(first.action(), api.ActionDone)
	w.equal("the replay", w.charge(g, order("A-1"), replayed, account...).body, `{"id":"ch_1"}`)
	w.equal("effects", len(w.Upstream.Effects()), 1)
	lookup := w.asked("A-1")[0]
	w.equal("the lookup", lookup.Host+lookup.RequestURI, "pay.example.com/v1/charges?invoice=A-1")
	w.equal("its credential", lookup.Header.Get("Authorization"), "Bearer "+secret)
	w.equal("its condition", lookup.Header.Get("If-Match"), "")

	w.answerWith(says(http.StatusOK, `{"data":[{"key":"`+secret+`"}]}`))
	w.settles(w.doubt(g, "A-2"), api.ActionDone)
	w.equal("an echoed secret", w.charge(g, order("A-2"), replayed).body, `{"key":"`+strings.Repeat("*", len(secret))+`"}`)
}

func TestAWriteThatStaysAbsentIsSentAgain(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule("200ms"))
	w.reconcileOn(w.Host)
	g := w.NewSession()
	a := w.settles(w.doubt(g, "A-1"), api.ActionVoid)
	if waited := a.Resolution.At.Sub(a.CreatedAt); waited < 200*time.Millisecond {
		t.Errorf("it was resolved after only %v", waited)
	}
	w.acts.Store(true)
	w.healthy.Store(true)
	w.charge(g, order("A-1"), "200")
	w.equal("effects", len(w.Upstream.Effects()), 1)
}

func TestAServiceThatShowsAWriteLateIsNotWrittenToTwice(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(never)
	rule.Routes[0].Key = nil
	w.Allow(rule)
	w.reconcileOn(w.Host)
	w.acts.Store(true)
	w.answerWith(says(http.StatusOK, `{"data":[]}`))
	g := w.NewSession()
	id := w.doubt(g, "A-1")
	w.healthy.Store(true)
	w.stays(id, "A-1")
	w.charge(g, order("A-1"), inDoubt)

	w.answerWith(w.list)
	w.settles(id, api.ActionDone)
	// The guest has heard only of the doubt, so it may try other words.
	w.charge(g, `{"invoice":"A-1","note":"again"}`, held)
	w.charge(g, order("A-1"), replayed)
	w.equal("effects", len(w.Upstream.Effects()), 1)
}

func TestAFailedLookupLeavesTheDoubt(t *testing.T) {
	const nothing = `{"data":[]}`
	failures := map[string]http.HandlerFunc{
		"down":     says(http.StatusServiceUnavailable, nothing),
		"refused":  says(http.StatusUnauthorized, nothing),
		"no-path":  says(http.StatusNotFound, nothing),
		"page":     says(http.StatusOK, "<html>"),
		"not-ok":   says(http.StatusOK, `{"ok":false,"data":[]}`),
		"too-long": says(http.StatusOK, nothing+strings.Repeat(" ", 1<<20)),
		"silent":   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"cut-short": func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Length", "100")
			fmt.Fprint(out, nothing)
		},
		"moved": func(out http.ResponseWriter, r *http.Request) { http.Redirect(out, r, "/elsewhere", http.StatusFound) },
	}
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.NoEffectBody = api.FieldValues{"ok": "false"}
	w.Allow(rule)
	w.answerWith(func(out http.ResponseWriter, r *http.Request) {
		if fail := failures[r.URL.Query().Get("invoice")]; fail != nil {
			fail(out, r)
		}
	})
	g, ids := w.NewSession(), map[string]string{}
	for invoice := range failures {
		ids[invoice] = w.doubt(g, invoice)
	}
	w.reconcileOn(w.Host)
	for invoice, id := range ids {
		w.stays(id, invoice)
	}
	w.equal("redirects followed", len(w.asked("elsewhere")), 0)
	w.answerWith(w.list)
	for _, id := range ids {
		w.settles(id, api.ActionVoid)
	}
}

func TestAGuestsValuesStayText(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.Routes[0].Key, rule.OnDivergence = nil, api.DivergenceAllow
	rule.Routes[0].Reconcile.Path = "/v1/invoices/{body.invoice}?n={body.invoice}&limit=1"
	w.Allow(rule)
	w.reconcileOn(w.Host)
	g := w.NewSession()
	var unasked []string
	for _, body := range []string{
		order(".."), order("."), order("../../admin"), order(`a\..\b`), order("..;x"), order(""), order(strings.Repeat("a", 1025)),
		`{}`, `{"invoice":{"a":1}}`, `{"invoice":"a","invoice":"b"}`, `{"invoice":"\ud800"}`,
	} {
		r := w.charge(g, body, inDoubt)
		w.equal("whether to retry "+body, r.header.Get("X-Should-Retry"), "false")
		unasked = append(unasked, r.action())
	}
	values := []string{"a&limit=0#b", "a?b=c", "a b+c%2e%2e", "a\r\nHost: other", "{body.invoice}", "@other.example.com:1", "é\x00"}
	for i, value := range values {
		w.settles(w.doubt(g, value), api.ActionVoid)
		got := w.asked("")[i]
		w.equal("the path", got.Host+got.URL.Path, "pay.example.com/v1/invoices/"+value)
		w.equal("the query", got.URL.Query().Encode(), url.Values{"n": {value}, "limit": {"1"}}.Encode())
	}
	w.equal("lookups", len(w.asked("")), len(values))
	for _, id := range unasked {
		w.equal("the state of a write with no lookup", w.action(id).State, api.ActionInDoubt)
	}

	rule.Routes[0].Reconcile.Path = "/v1/invoices/{body.invoice}"
	w.Allow(rule)
	w.answerWith(says(http.StatusNotFound, `{"error":"no such invoice"}`))
	w.settles(w.doubt(g, "a-b"), api.ActionVoid)
	w.stays(w.doubt(g, "a/b"), "/v1/invoices/a%2Fb")
}

func TestAbsenceProvesNothingWithoutTheGuestsOwnCredential(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.Credential = nil
	w.Allow(rule)
	w.reconcileOn(w.Host)
	g := w.NewSession()
	w.settles(w.doubt(g, "open"), api.ActionVoid)
	for _, header := range []string{"Authorization", "X-Api-Key", "Cookie"} {
		w.stays(w.doubt(g, header, header, "the guest's own"), header)
		w.equal("the lookup's "+header, w.asked(header)[0].Header.Get(header), "")
	}
	w.stays(w.charge(g, `{"invoice":"in-body","api_key":"the guest's own"}`, inDoubt).action(), "in-body")
	w.acts.Store(true)
	w.settles(w.doubt(g, "public", "Authorization", "the guest's own"), api.ActionDone)
}

func TestALookupFromBeforeAResendProvesNothing(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.UpstreamIdempotency = &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "24h"}
	w.Allow(rule)
	resent := make(chan struct{})
	release := sync.OnceFunc(func() { close(resent) })
	defer release()
	w.answerWith(func(out http.ResponseWriter, _ *http.Request) {
		<-resent
		fmt.Fprint(out, `{"data":[]}`)
	})
	w.reconcileOn(w.Host)
	g := w.NewSession()
	id := w.doubt(g, "A-1")
	gatewaytest.Eventually(t, "a lookup has begun", func() bool { return len(w.asked("A-1")) > 0 })

	w.acts.Store(true)
	w.charge(g, order("A-1"), inDoubt)
	w.answerWith(w.list)
	release()
	w.settles(id, api.ActionDone)
}

func TestALookupNamesTheAccountEvenIfTheRouteIgnoresIt(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.Routes[0].Ignore = []string{"header.Stripe-Account"}
	w.Allow(rule)
	w.reconcileOn(w.Host)
	w.acts.Store(true)
	w.settles(w.doubt(w.NewSession(), "A-1", "Stripe-Account", "acct_1"), api.ActionDone)
}

func TestARouteWithNoMethodLooksUpOnlyAPost(t *testing.T) {
	w := newWorld(t)
	rule := w.rule(atOnce)
	rule.Routes[0].Method = ""
	w.Allow(rule)
	g := w.NewSession()
	deletion := w.send(g, http.MethodDelete, order("deleted"), inDoubt).action()
	w.reconcileOn(w.Host)
	w.settles(w.doubt(g, "made"), api.ActionVoid)
	w.equal("the deletion's lookups", len(w.asked("deleted")), 0)
	w.equal("its state", w.action(deletion).State, api.ActionInDoubt)
}

package reconcile_test

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

func writes(keys []string, part string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, part) })
}

func TestADoubtOutlivesItsSessionAndItsReconciler(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(""))
	stop := w.reconcileOn(w.Host)
	g := w.NewSession()
	id := w.doubt(g, "A-1")
	w.stays(id, "A-1")
	w.reconcileOn(w.StartHost(api.NewID("hst")))

	g.Port.Close()
	gatewaytest.Check(w.Catalog.Sessions.Delete(t.Context(), w.Project, g.Session.ID, nil))
	stop()
	w.Host.Stop()
	w.SetSecret("pay", "rotated-secret", time.Time{})
	w.answerWith(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer rotated-secret" {
			says(http.StatusOK, `{"data":["ch_1"]}`)(out, r)
		}
	})
	w.settles(id, api.ActionDone)
}

func TestAWriteThatHostdDiedSendingIsSettledAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(atOnce))
	w.acts.Store(true)
	w.loseResults(w.Host)
	g := w.NewSession()
	id := w.charge(g, order("A-1"), "502 not_recorded").action()
	w.Host.Kill()
	w.Host.Stop()

	again := w.StartHost(w.Host.ID)
	w.reconcileOn(again)
	w.settles(id, api.ActionDone)
	w.charge(w.Attach(again, g.Session).Open(), order("A-1"), replayed)
	w.equal("effects", len(w.Upstream.Effects()), 1)
}

// loseResults lets a host claim actions, and change none.
func (w *world) loseResults(h *gatewaytest.Host) {
	h.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
		if writes(keys, "/actions/") && !writes(keys, "/heads/") {
			return gatewaytest.Refused
		}
		return gatewaytest.Healthy
	})
}

func TestAbsenceProvesNothingWhileAHostMayBeSending(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(atOnce))
	w.Timing = ledger.Timing{Send: time.Nanosecond, Sweep: 20 * time.Millisecond}
	lost, other := w.StartHost(api.NewID("hst")), w.StartHost(api.NewID("hst"))
	w.loseResults(lost)
	w.reconcileOn(other)
	id := w.charge(w.Start(lost, api.NewID("fam"), nil).Open(), order("A-1"), "502 not_recorded").action()
	gatewaytest.Eventually(t, "the send is overdue", func() bool { return w.action(id).State != api.ActionSending })
	w.stays(id, "A-1")

	lost.Kill()
	gatewaytest.Check(w.Operator().DeclareDead(t.Context(), lost.ID))
	w.settles(id, api.ActionVoid)
}

func TestALookupIsMadeOnlyAsTodaysPolicyAllows(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(""))
	g := w.NewSession()
	id := w.doubt(g, "A-1")
	other := w.SetSecret("other", "another-accounts-key", time.Time{})
	// A host of its own has no other reason to read etcd.
	h := w.StartHost(api.NewID("hst"))
	leaves := func(what string) {
		stop := w.reconcileOn(h)
		defer stop()
		before := h.Etcd.Reads.Load()
		gatewaytest.Eventually(t, "the reconciler has tried several times", func() bool {
			return h.Etcd.Reads.Load() > before+25 || len(w.asked("")) > 0
		})
		w.equal("lookups with "+what, len(w.asked("")), 0)
	}
	for what, change := range map[string]func(*api.EgressRule){
		"no rule":         func(r *api.EgressRule) { r.Host = "other.example.com" },
		"no reconciler":   func(r *api.EgressRule) { r.Routes[0].Reconcile = nil },
		"another lookup":  func(r *api.EgressRule) { r.Routes[0].Reconcile.Path = "/v2" + byInvoice },
		"another account": func(r *api.EgressRule) { r.Credential.SecretID = other },
		"another header":  func(r *api.EgressRule) { r.Credential.Header = "X-Tenant-Key" },
		"a denied lookup": func(r *api.EgressRule) { r.Routes = append(r.Routes, api.Route{Path: "/", TreatAs: api.TreatAsDeny}) },
		"a GET that writes": func(r *api.EgressRule) {
			r.Routes = append(r.Routes, api.Route{Method: "GET", Path: "/v1/charges"})
		},
	} {
		rule := w.rule(atOnce)
		change(&rule)
		w.Allow(rule)
		leaves(what)
	}
	w.Allow(w.rule(atOnce))
	use := func(policyID string) {
		must(w.Catalog.Sessions.Update(t.Context(), w.Project, g.Session.ID, func(s *catalog.Session) error {
			s.PolicyID = policyID
			return nil
		}))
	}
	use("")
	leaves("no policy")
	use(w.PolicyID)
	w.Upstream.Name("pay.example.com", netip.MustParseAddr("127.0.0.1"))
	leaves("a private address")

	w.Upstream.Name("pay.example.com", gatewaytest.PublicAddress)
	w.reconcileOn(h)
	w.settles(id, api.ActionVoid)
}

func TestADrillsDoubtIsNeverLookedUp(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(atOnce))
	w.reconcileOn(w.Host)
	remove := w.Host.Gateway.SetStandIn(w.PolicyID, func(context.Context, gateway.StandInRequest) (func() *api.Response, func()) {
		return func() *api.Response { return &api.Response{Status: http.StatusInternalServerError} }, func() {}
	})
	g := w.NewSession()
	drilled := w.doubt(g, "drilled")
	remove()

	// A session's doubts are taken in order, so the drill's would have come first.
	w.Allow(w.rule(atOnce))
	w.settles(w.doubt(g.SuspendAndResume(nil), "real"), api.ActionVoid)
	w.equal("the drill's lookups", len(w.asked("drilled")), 0)
	w.equal("the drill's action", w.action(drilled).State, api.ActionInDoubt)
}

func TestAWriteWithNoDoubtCostsNoCommitAndWakesNoReconciler(t *testing.T) {
	w := newWorld(t)
	w.Allow(w.rule(atOnce))
	w.healthy.Store(true)
	var withClaim, apart, wakes atomic.Int64
	w.Host.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
		switch {
		case writes(keys, "/doubted"):
			wakes.Add(1)
		case writes(keys, "/lookup") && writes(keys, "/heads/"):
			withClaim.Add(1)
		case writes(keys, "/lookup"), writes(keys, "/pins/"):
			apart.Add(1)
		}
		return gatewaytest.Healthy
	})
	counts := func() [3]int64 { return [3]int64{withClaim.Load(), apart.Load(), wakes.Load()} }
	g := w.NewSession()
	w.charge(g, order("A-1"), "200")
	w.equal("lookups stored with a claim, those stored apart, and wakes", counts(), [3]int64{1, 0, 0})
	w.healthy.Store(false)
	w.doubt(g, "A-2")
	w.equal("the same, after a doubt", counts(), [3]int64{2, 0, 1})
}

package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const guestAPI = "http://" + api.GuestAPIHost + "/v1"

// missedOne returns a guest that was rolled back past one write, and that write's ID.
func (w world) missedOne() (*guest, string) {
	g := w.NewSession()
	before := g.Checkpoint()
	id := w.expect(post(g, order), genuine).header.Get(api.HeaderAction)
	return g.Restore(before), id
}

func (w world) fails(code api.Code, _ any, err error) {
	w.t.Helper()
	if !api.HasCode(err, code) {
		w.t.Fatalf("got error %v, want %s", err, code)
	}
}

func TestHoldsAndWaivers(t *testing.T) {
	each(t, map[string]func(world){
		"an operator's waiver lifts the hold, stays on record, and rewinds": func(w world) {
			g, id := w.missedOne()
			unwaived := g.Checkpoint()
			w.expect(postTo(g, guestAPI+"/waivers", `{"action_id":"`+id+`"}`), denied)
			w.expect(post(g, reworded), held)
			w.waive(g, api.WaiverCreate{ActionID: id, Reason: "refunded"})
			waived := g.Checkpoint()
			w.expect(post(g.Fork(waived, api.LedgerIndependent), reworded), genuine)
			w.expect(post(g.Fork(unwaived, api.LedgerIndependent), reworded), held)
			w.expect(post(g, reworded), genuine)
			w.expect(post(g, order), replayed)
			waiver := must(w.Operator().Get(w.t.Context(), w.Project, id)).Waivers[0]
			w.equal("waiver", waiver, api.Waiver{SessionID: g.Session.ID, By: "operator", At: waiver.At, Reason: "refunded"})
			w.equal("time set", waiver.At.IsZero(), false)
		},
		"waiving all passes over a doubt": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(post(g, "1"), genuine)
			w.failOnce(500, true)
			doubt := w.expect(post(g, "2"), inDoubt).refusal().Actions[0].ID
			g = g.Restore(before)
			_, count, err := w.Operator().Missed(w.t.Context(), g.Session, 1)
			w.equal("missed", must(count, err), 2)
			w.equal("waived", len(w.waive(g, api.WaiverCreate{All: true})), 1)
			w.equal("holder", w.expect(post(g, "3"), held).refusal().Actions[0].ID, doubt)
			w.waive(g, api.WaiverCreate{ActionID: doubt})
			w.expect(post(g, "3"), genuine)
		},
		"the agent sees what it missed, and may waive it if the policy says so": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, OnDivergence: api.DivergenceAgent})
			g, id := w.missedOne()
			var missed api.MissedActions
			check(json.Unmarshal([]byte(w.expect(get(g, guestAPI+"/actions"), genuine).body), &missed))
			w.equal("missed", fmt.Sprint(missed.Count, missed.Actions[0].ID), fmt.Sprint(1, id))
			w.expect(post(g, reworded), held)
			w.expect(postTo(g, guestAPI+"/waivers", `{"all":`), "400 bad_request")
			w.expect(postTo(g, guestAPI+"/waivers", `{"all":true}`), genuine)
			w.expect(post(g, reworded), genuine)
			w.equal("who", w.Actions()[0].Waivers[0].By, "agent")
		},
		"a guest cannot report on a write that the gateway sent": func(w world) {
			g := w.NewSession()
			w.failOnce(500, true)
			id := w.expect(post(g, order), inDoubt).refusal().Actions[0].ID
			w.expect(postTo(g, guestAPI+"/once/"+id, `{"not_started":true}`), denied)
			w.awaitState(api.ActionInDoubt)
		},
		"allow turns holds off, and not replays": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, OnDivergence: api.DivergenceAllow})
			g, _ := w.missedOne()
			w.expect(post(g, reworded), genuine)
			w.expect(post(g, order), replayed)
		},
		"a hold covers its lane, and outlasts a change of the lane's name": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Lane: "money"}, api.EgressRule{Host: "bank.example.com", Lane: "money"}, api.EgressRule{Host: "*"})
			g, _ := w.missedOne()
			w.expect(postTo(g, "https://bank.example.com/", order), held)
			w.expect(postTo(g, "https://mail.example.com/", order), genuine)
			w.Allow(pay)
			w.expect(post(g, reworded), held)
		},
		"a failed or void request holds nothing": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, NoEffectStatuses: []int{503}})
			g := w.NewSession()
			before := g.Checkpoint()
			for _, status := range []int{429, 503, 400} {
				w.failOnce(status, false)
				w.expect(post(g, order, "Idempotency-Key", "k"), fmt.Sprint(status))
			}
			g = g.Restore(before)
			w.expect(post(g, reworded, "Idempotency-Key", "k"), genuine)
			w.expect(post(g, order), "400 replayed")
		},
	})
}

func TestKeysAndAliases(t *testing.T) {
	each(t, map[string]func(world){
		"a declared key binds across sessions until it is released": func(w world) {
			w.Allow(keyedPay)
			g := w.NewSession()
			id := w.expect(post(g, order), genuine).header.Get(api.HeaderAction)
			w.expect(post(g, order), replayed)
			other := w.NewSession()
			w.expect(post(other, order), replayed)
			w.expect(post(other, reworded), "422 key_conflict")
			w.expect(post(other, `{"amount":100}`), "400 key_missing")
			w.expect(postTo(other, charges+"/", order), "422 key_conflict")
			w.effects(1)
			released := must(w.Operator().Release(w.t.Context(), w.Project, id, "operator"))
			w.equal("released", released.Key+" "+released.Release.By, "body.invoice=A-1 operator")
			w.expect(post(other, reworded), genuine)
		},
		"another key passes a missed action": func(w world) {
			w.Allow(keyedPay)
			g, _ := w.missedOne()
			w.expect(post(g, `{"invoice":"A-2"}`), genuine)
		},
		"a key lapses after its window": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Path: "/v1/charges", Key: []string{"body.invoice"}, KeyWindow: "100ms"}}})
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			eventually(w.t, "the key lapses", func() bool { return post(g, order).String() == genuine })
			w.effects(2)
		},
		"ignored fields do not tell requests apart": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Path: "/v1/charges", Ignore: []string{"body.note"}}}})
			g, _ := w.missedOne()
			w.expect(post(g, reworded), replayed)
		},
		"an alias shows sameness, even one first met in a replay": func(w world) {
			g, _ := w.missedOne()
			for range 2 {
				w.expect(post(g, order, "Idempotency-Key", "k"), replayed)
			}
			w.expect(post(g, reworded, "Idempotency-Key", "k"), "422 key_conflict")
			w.expect(postTo(g, charges+"/capture", order, "Idempotency-Key", "k"), genuine)
			w.expect(post(w.NewSession(), order, "Idempotency-Key", "k"), genuine)
		},
	})
}

func TestWaysOutOfDoubt(t *testing.T) {
	idempotent := func(window api.Duration) api.EgressRule {
		return api.EgressRule{Host: payHost, UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Request-Key", Window: window}}
	}
	each(t, map[string]func(world){
		"the first sender's late result": func(w world) {
			w.Timing = ledger.Timing{Send: time.Second, Sweep: 20 * time.Millisecond}
			w.Host = w.StartHost("slow")
			g, wake := w.NewSession(), make(chan struct{})
			w.at(ledger.PointSent, func() { <-wake })
			first := later(func() reply { return post(g, order) })
			id := w.awaitState(api.ActionInDoubt).ID
			action, err := w.Operator().Resolve(w.t.Context(), w.Project, id, "operator", api.ActionResolve{})
			close(wake)
			w.fails(api.CodeWrongState, action, err)
			w.expect(<-first, genuine)
			w.awaitState(api.ActionDone)
		},
		"a resend has the first request's bytes and key, and its errors leave the doubt": func(w world) {
			w.Allow(idempotent("1h"))
			g := w.NewSession()
			w.failOnce(500, true)
			w.equal("retry advice", w.expect(post(g, order), inDoubt).header.Get("X-Should-Retry"), "true")
			for _, status := range []int{401, 400} {
				w.failOnce(status, true)
				w.expect(post(g, order), inDoubt)
			}
			w.expect(post(g, `{"amount":100,  "invoice":"A-1"}`, "Request-Key", "new"), replayed)
			w.effects(4)
			first, last := w.Upstream.Effects()[0], w.Upstream.Effects()[3]
			w.equal("key added", first.Header.Get("Request-Key") != "", true)
			w.equal("resent", fmt.Sprint(last), fmt.Sprint(first))
			w.awaitState(api.ActionDone)
		},
		"no resend once the window has closed": func(w world) {
			w.Allow(idempotent("1ms"))
			g := w.NewSession()
			w.failOnce(500, true)
			w.expect(post(g, order), inDoubt)
			w.Allow(idempotent("1h"))
			w.expect(post(g, order), inDoubt)
			w.effects(1)
		},
		"happened, with no response, is refused until it is released": func(w world) {
			g := w.NewSession()
			w.failOnce(500, true)
			id := w.expect(post(g, order), inDoubt).refusal().Actions[0].ID
			resolution := w.resolve(id, api.ActionResolve{Happened: true, Reason: "on the statement"}).Resolution
			w.equal("resolution", resolution.By+": "+resolution.Reason, "operator: on the statement")
			action, err := w.Operator().Resolve(w.t.Context(), w.Project, id, "operator", api.ActionResolve{})
			w.fails(api.CodeWrongState, action, err)
			for range 2 {
				w.expect(post(g, order), "409 already_happened")
			}
			w.expect(post(g, reworded), genuine)
			must(w.Operator().Release(w.t.Context(), w.Project, id, "operator"))
			w.expect(post(g, order), genuine)
		},
		"a command's report, after its host restarted": func(w world) {
			const once = `{"key":"k","command":["true"]}`
			g := w.NewSession()
			conn := must(g.Dial(w.t.Context(), "tcp", api.GuestAPIHost+":80"))
			defer func() { _ = conn.Close() }()
			check(must(http.NewRequestWithContext(w.t.Context(), "POST", guestAPI+"/once", strings.NewReader(once))).Write(conn))
			id := w.expect(readReply(conn), "202").header.Get(api.HeaderAction)
			w.Host.Stop()
			g = w.restart(g)
			w.expect(postTo(g, guestAPI+"/once", once), inDoubt)
			w.expect(postTo(w.NewSession(), guestAPI+"/once/"+id, `{"exit_code":1}`), denied)
			w.expect(postTo(g, guestAPI+"/once/"+id, `{"exit_code":7}`), "204")
			w.equal("replay", w.expect(postTo(g, guestAPI+"/once", once), replayed).body, `{"exit_code":7}`+"\n")
		},
		"a host declared dead frees its actions": func(w world) {
			g := w.NewSession()
			w.at(ledger.PointClaimed, w.Host.Kill)
			w.expect(post(g, order), "reset")
			check(w.Operator().DeclareDead(w.t.Context(), w.Host.ID))
			w.resolve(w.awaitState(api.ActionInDoubt).ID, api.ActionResolve{})
			w.expect(post(g.Supplant(w.StartHost("other"), nil), order), genuine)
			w.effects(1)
		},
		"waiting for a send ends in 409": func(w world) {
			w.Timing.Patience = 50 * time.Millisecond
			w.Host = w.StartHost("impatient")
			g, release := w.NewSession(), w.stall()
			fork := g.Fork(g.Checkpoint(), api.LedgerShared)
			first := later(func() reply { return post(g, order) })
			w.awaitEffects(1)
			w.expect(post(g, order), "409 in_progress")
			w.expect(post(fork, order), "409 in_progress")
			release()
			w.expect(<-first, genuine)
			w.effects(1)
		},
	})
}

// disturbClaims gives the next claims these fates.
func (w world) disturbClaims(faults ...gatewaytest.Fault) {
	var claims atomic.Int64
	w.Host.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
		if !strings.Contains(strings.Join(keys, " "), "/ids/") {
			return gatewaytest.Healthy
		}
		return append(faults, gatewaytest.Healthy)[min(int(claims.Add(1))-1, len(faults))]
	})
}

func TestCommits(t *testing.T) {
	unconfirmed := func(faults ...gatewaytest.Fault) func(world) {
		return func(w world) {
			g := w.NewSession()
			w.disturbClaims(faults...)
			w.expect(post(g, order), "503 ledger_unavailable")
			w.effects(0)
			w.expect(post(g, order), genuine)
			w.effects(1)
		}
	}
	each(t, map[string]func(world){
		"a claim whose reply was lost is found, and sent once": func(w world) {
			w.disturbClaims(gatewaytest.ReplyLost)
			w.expect(post(w.NewSession(), order), genuine)
			w.equal("actions", len(w.Actions()), 1)
			w.effects(1)
		},
		"a claim that was given up is voided":        unconfirmed(gatewaytest.ReplyLost, gatewaytest.Refused),
		"a claim that was given up cannot land late": unconfirmed(gatewaytest.Delayed, gatewaytest.Refused),
		"a write takes two commits before its answer": func(w world) {
			g := w.NewSession()
			var commits atomic.Int64
			before := w.Host.Etcd.Commits.Load()
			written := make(chan struct{})
			w.at(gateway.PointAnswered, func() { commits.Store(w.Host.Etcd.Commits.Load() - before); close(written) })
			w.expect(post(g, order, "Idempotency-Key", "k"), genuine)
			<-written
			w.equal("commits", commits.Load(), int64(2))
		},
		"no body or secret is stored in the clear": func(w world) {
			id := w.SetSecret("pay", "sk_live_marker", time.Time{})
			w.Allow(api.EgressRule{
				Host: payHost, Credential: &api.Credential{SecretID: id, Header: "Authorization"},
				UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"},
			})
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) { w.Upstream.Count(r); _, _ = io.Copy(out, r.Body) })
			g := w.NewSession()
			before := g.Checkpoint()
			bodies := []string{"marker", strings.Repeat("marker", 10_000)}
			for _, body := range bodies {
				w.expect(postTo(g, charges+"?q=marker", body, "Idempotency-Key", "marker"+body[:len(body)%7]), genuine)
			}
			stored := fmt.Sprintf("%s", must(w.Catalog.Etcd.Get(w.t.Context(), "/", clientv3.WithPrefix())).Kvs)
			w.equal("in etcd", strings.Contains(stored, "marker") || strings.Contains(stored, "bWFya2Vy"), false)
			large := 0
			for root, err := range w.Catalog.Roots(w.t.Context(), ledger.Bodies, 0) {
				large++
				w.equal("in the store", strings.Contains(string(must(w.Store.ReadAll(w.t.Context(), must(root, err).Image))), "marker"), false)
			}
			w.equal("large bodies", large, 2)
			g = g.Restore(before)
			for _, body := range bodies {
				w.equal("replay", w.expect(postTo(g, charges+"?q=marker", body), replayed).body, body)
			}
		},
	})
}

func TestQuarantineRefusesWritesUntilItIsLifted(t *testing.T) {
	each(t, map[string]func(world){"even one about to be claimed": func(w world) {
		g := w.NewSession()
		w.at(ledger.PointConnected, func() { check(w.Operator().SetQuarantine(w.t.Context(), true, "operator")) })
		w.expect(post(g, order), "503 ledger_quarantined")
		w.expect(get(g, charges), genuine)
		w.effects(0)
		check(w.Operator().SetQuarantine(w.t.Context(), false, "operator"))
		w.expect(post(g, order), genuine)
	}})
}

package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

func eightForks(w world, mode api.LedgerMode, body func(i int) string) string {
	source := w.NewSession()
	before := source.Checkpoint()
	var forks []*guest
	for i := range 8 {
		// Half are on another host, so only etcd can keep them apart.
		if i == 4 {
			source.Host = w.StartHost(api.NewID("hst"))
		}
		forks = append(forks, source.Fork(before, mode))
	}
	return together(8, func(i int) reply { return post(forks[i], body(i)) })
}

func TestRestoresAndForksDoNotRepeatAWrite(t *testing.T) {
	each(t, map[string]func(world){
		"restored to before a request that was not sent": func(w world) {
			g := w.NewSession()
			w.expect(post(g.Restore(g.Checkpoint()), order), genuine)
			w.effects(1)
		},
		"checkpoint while waiting, then restored to it": func(w world) {
			g, release := w.NewSession(), w.stall()
			first := later(func() reply { return post(g, order) })
			w.awaitEffects(1)
			waiting := g.Checkpoint()
			release()
			answer := w.expect(<-first, genuine)
			w.equal("replay", w.expect(post(g.Restore(waiting), order), replayed).body, answer.body)
			w.effects(1)
		},
		"rolled back while the send is still going": func(w world) {
			g, release := w.NewSession(), w.stall()
			first := later(func() reply { return post(g, order) })
			w.awaitEffects(1)
			restored := g.Restore(g.Checkpoint())
			w.expect(<-first, "reset")
			w.expect(post(restored, reworded), held)
			retry := later(func() reply { return post(restored, order) })
			release()
			w.expect(<-retry, replayed)
			w.effects(1)
		},
		"checkpoint just after an answer holds nothing": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			w.expect(post(g.Restore(g.Checkpoint()), reworded), genuine)
			w.effects(2)
		},
		"new SDK key and guest token get a replay, and rewording a hold": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			first := w.expect(post(g, order, "Idempotency-Key", "one", "Authorization", "Bearer a"), genuine)
			g = g.Restore(before)
			for range 2 {
				hold := w.expect(post(g, reworded), held)
				w.equal("action named", hold.refusal().Actions[0].ID, first.header.Get(api.HeaderAction))
				w.equal("retry advice", hold.header.Get("Stripe-Should-Retry")+hold.header.Get("X-Should-Retry"), "falsefalse")
			}
			w.expect(post(g, ` {"amount":100, "invoice":"A-1"}`, "Idempotency-Key", "two", "Authorization", "Bearer b"), replayed)
			w.effects(1)
			w.expect(post(g, reworded), genuine)
		},
		"a deliberate repeat goes through, in turn or at once": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			w.expect(post(g, order), genuine)
			w.equal("replies", together(2, func(int) reply { return post(g, order) }), "map[200:2]")
			w.effects(4)
		},
		"twice, restored, then three times": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(post(g, order), genuine)
			w.expect(post(g, order), genuine)
			g = g.Restore(before)
			for i, want := range []string{replayed, replayed, genuine} {
				w.equal("answer", w.expect(post(g, order), want).body, fmt.Sprintf(`{"effect":%d}`, i+1))
			}
			w.effects(3)
		},
		"fifty different writes over ten connections": func(w world) {
			g := w.NewSession()
			g.Client.Transport.(*http.Transport).MaxConnsPerHost = 10
			w.equal("replies", together(50, func(i int) reply { return post(g, fmt.Sprint(i)) }), "map[200:50]")
			w.effects(50)
		},
		"the client times out and retries several times": func(w world) {
			g, release := w.NewSession(), w.stall()
			for range 3 {
				ctx, giveUp := context.WithCancel(w.t.Context())
				attempt := later(func() reply { return request(ctx, g, "POST", charges, order) })
				w.awaitEffects(1)
				time.AfterFunc(100*time.Millisecond, giveUp)
				w.expect(<-attempt, "reset")
			}
			release()
			w.expect(post(g, order), replayed)
			w.effects(1)
		},
		"eight shared forks with one request": func(w world) {
			w.equal("replies", eightForks(w, api.LedgerShared, func(int) string { return order }), "map[200:1 200 replayed:7]")
			w.effects(1)
		},
		"eight shared forks, all different": func(w world) {
			w.equal("replies", eightForks(w, api.LedgerShared, func(i int) string { return fmt.Sprint(i) }), "map[200:1 428 unseen_actions:7]")
			w.effects(1)
		},
		"eight independent forks": func(w world) {
			w.equal("replies", eightForks(w, api.LedgerIndependent, func(int) string { return order }), "map[200:8]")
			w.effects(8)
		},
		"eight families race on one declared key": func(w world) {
			w.Allow(keyedPay)
			w.equal("replies", eightForks(w, api.LedgerIndependent, func(int) string { return order }), "map[200:1 200 replayed:7]")
			w.effects(1)
		},
		"an independent fork answers for what began before its checkpoint": func(w world) {
			g := w.NewSession()
			start := g.Checkpoint()
			w.expect(post(g, "1", "Idempotency-Key", "k"), genuine)
			release := w.stall()
			second := later(func() reply { return post(g, "2") })
			w.awaitEffects(2)
			waiting := g.Checkpoint()
			release()
			w.expect(<-second, genuine)
			w.expect(post(g, "3", "Idempotency-Key", "later"), genuine)

			fork := g.Fork(waiting, api.LedgerIndependent)
			w.expect(post(fork, "1", "Idempotency-Key", "k"), replayed)
			w.expect(post(fork, "3"), held)
			w.expect(post(fork, "2"), replayed)
			w.expect(post(fork, "3", "Idempotency-Key", "later"), genuine)

			fork = fork.Restore(start)
			for _, body := range []string{"1", "2", "3"} {
				w.expect(post(fork, "4"), held)
				w.expect(post(fork, body), replayed)
			}
			w.expect(post(fork, "4"), genuine)
			w.effects(5)
		},
		"an old execution is refused, and keeps no marks": func(w world) {
			old, release := w.NewSession(), w.stall()
			before := old.Checkpoint()
			first := later(func() reply { return post(old, order) })
			w.awaitEffects(1)
			restored := old.Supplant(w.StartHost("other"), before)
			release()
			<-first
			w.expect(post(old, reworded), "403 stale_execution")
			old.Port.Close()
			w.expect(post(restored, order), replayed)
			w.effects(1)
		},
		"an execution replaced just before its claim sends nothing": func(w world) {
			g := w.NewSession()
			w.at(ledger.PointConnected, func() { g.NextEpoch() })
			w.expect(post(g, order), "403 stale_execution")
			w.effects(0)
		},
		"crash recovery has seen nothing": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			g.Checkpoint()
			w.expect(post(g.Restore(nil), order), replayed)
			w.effects(1)
		},
	})
}

func TestFailuresAreNeverGuessedAt(t *testing.T) {
	killedAt := func(point string, effects int, how api.ActionResolve, after string) func(world) {
		return func(w world) {
			g := w.NewSession()
			w.at(point, w.Host.Kill)
			w.expect(post(g, order), "reset")
			g = w.restart(g)
			id := w.expect(post(g, order), inDoubt).refusal().Actions[0].ID
			w.expect(post(g, order), inDoubt)
			w.effects(effects)
			w.resolve(id, how)
			w.expect(post(g, order), after)
			w.effects(1)
		}
	}
	happened := api.ActionResolve{Happened: true, Response: &api.Response{Status: 200, Body: []byte("by hand")}}
	each(t, map[string]func(world){
		"host killed after the claim": killedAt(ledger.PointClaimed, 0, api.ActionResolve{}, genuine),
		"host killed after sending":   killedAt(ledger.PointSent, 1, happened, replayed),
		"host restarted between two different writes": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			w.Host.Stop()
			w.expect(post(w.restart(g), reworded), genuine)
			w.effects(2)
		},
		"a host that is stopping finishes its sends": func(w world) {
			g, release := w.NewSession(), w.stall()
			first := later(func() reply { return post(g, order) })
			w.awaitEffects(1)
			time.AfterFunc(100*time.Millisecond, release)
			w.Host.Stop()
			w.expect(<-first, genuine)
			w.expect(post(w.restart(g), reworded), genuine)
		},
		"upstream commits and returns 500": func(w world) {
			g := w.NewSession()
			w.failOnce(500, true)
			quote := w.expect(post(g, order), inDoubt).refusal().Upstream
			w.equal("quote", *quote, api.Quote{Status: 500, Body: "upstream's own words\n"})
			w.expect(post(g, order), inDoubt)
			w.expect(post(g, reworded), held)
			w.effects(1)
			w.expect(postTo(g, "https://"+payHost+"/v1/notes", order), genuine)
		},
		"a rewording is held even before the 502 has settled": func(w world) {
			g := w.NewSession()
			w.failOnce(500, true)
			conn := rawPost(g, order)
			defer func() { _ = conn.Close() }()
			w.expect(readReply(conn), inDoubt)
			w.expect(rawExchange(g, reworded), held)
			w.effects(1)
		},
		"502, checkpoint, resolved, restored, retry": func(w world) {
			g := w.NewSession()
			w.failOnce(503, true)
			id := w.expect(post(g, order), inDoubt).refusal().Actions[0].ID
			told := g.Checkpoint()
			w.resolve(id, happened)
			w.equal("replay", w.expect(post(g.Restore(told), order), replayed).body, "by hand")
			w.effects(1)
		},
		"upstream hangs up after reading": func(w world) {
			w.Upstream.Handle(func(_ http.ResponseWriter, r *http.Request) { w.Upstream.Count(r); panic(http.ErrAbortHandler) })
			w.expect(post(w.NewSession(), order, "Idempotency-Key", "k"), inDoubt)
			w.effects(1)
		},
		"upstream cannot be reached": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, ConnectTo: payHost + ":1"})
			w.expect(post(w.NewSession(), order), "503 upstream_unreachable")
			w.equal("actions", len(w.Actions()), 0)
		},
		"etcd down before the claim": func(w world) {
			g := w.NewSession()
			w.Host.Etcd.Down.Store(true)
			w.expect(post(g, order), "503 ledger_unavailable")
			w.expect(get(g, charges), genuine)
			w.effects(0)
			w.Host.Etcd.Down.Store(false)
			w.expect(post(g, order), genuine)
		},
		"etcd down after sending": func(w world) {
			g := w.NewSession()
			w.at(ledger.PointSent, func() { w.Host.Etcd.Down.Store(true) })
			w.expect(post(g, order), "502 not_recorded")
			w.Host.Etcd.Down.Store(false)
			w.awaitState(api.ActionDone)
			// The guest has heard only of a doubt, so other words are still a duplicate.
			w.expect(post(g, reworded), held)
			w.expect(post(g, order), replayed)
			w.effects(1)
		},
		"credential expired, then rotated": func(w world) {
			id := w.SetSecret("pay", "old-secret", time.Now().Add(-time.Second))
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{SecretID: id, Header: "Authorization"}})
			g := w.NewSession()
			w.expect(post(g, order), "503 credential_unavailable")
			w.expect(get(g, charges), "503 credential_unavailable")
			w.SetSecret("pay", "revoked-upstream", time.Time{})
			w.failOnce(401, false)
			w.expect(post(g, order), "401")
			w.SetSecret("pay", "new-secret", time.Time{})
			w.expect(post(g, order), genuine)
			w.effects(1)
			w.equal("credential", w.Upstream.Effects()[0].Header.Get("Authorization"), "new-secret")
		},
		"permission revoked after the checkpoint": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.Allow()
			w.expect(post(g, order), denied)
			w.expect(post(g.Restore(before), order), denied)
			w.effects(0)
		},
		"permission revoked just before the claim": func(w world) {
			w.at(ledger.PointConnected, func() { w.Allow() })
			w.expect(post(w.NewSession(), order), denied)
			w.effects(0)
		},
		"success, revoked, restored, granted again": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(post(g, order), genuine)
			w.Allow()
			g = g.Restore(before)
			w.expect(post(g, order), denied)
			w.Allow(pay)
			w.expect(post(g, order), replayed)
			w.effects(1)
		},
	})
}

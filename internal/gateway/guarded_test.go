package gateway_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// forkBeforeInsert returns a guest that has missed one action.
func (db *sqlServer) forkBeforeInsert() *guest {
	g := db.NewSession()
	before := g.Checkpoint()
	db.run(g, "INSERT")
	return g.Fork(before, api.LedgerShared)
}

func TestAGuardedTunnelStopsAGuestThatMissedItsTraffic(t *testing.T) {
	const waivers, all = "http://" + api.GuestAPIHost + "/v1/waivers", `{"all":true}`
	each(t, withSQL(map[string]func(*sqlServer){
		"a fork from before is told why, and connects once waived": func(db *sqlServer) {
			fork := db.forkBeforeInsert()
			action := db.Actions()[0]
			db.equal("action", fmt.Sprint(action.Method, " ", action.Origin, " ", action.Lane), "CONNECT tcp://"+sqlAddress+" "+sqlHost)
			refusal := db.refuses(fork, api.RefusedHeld)
			db.equal("message", strings.Contains(refusal.Message, "sent something to "+action.Origin+" (action "+action.ID), true)
			db.equal("log", db.verdictsOf(fork), "unseen_actions "+action.ID)
			db.equal("listed", strings.Contains(get(fork, "http://"+api.GuestAPIHost+"/v1/actions").body, action.ID), true)
			holds := func() []api.Hold {
				s := *fork.Session
				check(db.Host.Gateway.AddHolds(db.t.Context(), &s))
				return s.Holds
			}
			db.equal("shown hold", holds()[0].ActionID, action.ID)
			db.equal("holder", must(db.Host.Gateway.Holders(db.t.Context(), fork.Session, "")).Items[0].ID, action.ID)
			db.expect(postTo(fork, waivers, fmt.Sprintf(`{"action_id":%q}`, action.ID)), denied)

			db.waive(fork, api.WaiverCreate{All: true})
			db.equal("shown holds", len(holds()), 0)
			db.run(fork, "INSERT")
			db.equal("statements", db.statements(), "INSERT INSERT")
			db.allDone(2)
		},
		"a fork from after a clean close connects": func(db *sqlServer) {
			g := db.NewSession()
			c := db.open(g, "INSERT")
			fmt.Fprintln(c, "QUIT")
			check(c.Close())
			db.run(g.Fork(g.Checkpoint(), api.LedgerShared), "SELECT")
		},
		"a rollback is held, even by an archived action": func(db *sqlServer) {
			g := db.NewSession()
			before := g.Checkpoint()
			db.run(g, "INSERT")
			check(gatewaytest.EagerArchiver(db.Operator()).Archive(db.t.Context(), g.Session.FamilyID))
			db.refuses(g.Restore(before), api.RefusedHeld)
		},
		"of siblings that are all connected, one gets through": func(db *sqlServer) {
			g := db.NewSession()
			ready := g.Checkpoint()
			var clients []*sqlClient
			for range 4 {
				clients = append(clients, db.open(g.Fork(ready, api.LedgerShared)))
			}
			answers := map[string]int{}
			for _, c := range clients {
				fmt.Fprintln(c, "INSERT")
			}
			for _, c := range clients {
				answers[c.next()]++
			}
			db.equal("answers", fmt.Sprint(answers), "map[ok:1 reset:3]")
			db.equal("statements", db.statements(), "INSERT")
			db.run(g.Fork(ready, api.LedgerIndependent), "INSERT")
		},
		"there is one action for each rule and interval": func(db *sqlServer) {
			g := db.NewSession()
			db.open(g)
			db.allDone(0)
			kept := db.open(g, "A", "B")
			db.run(g, "C")
			db.allDone(1)
			db.equal("log", db.verdictsOf(g), "guarded, guarded, sent "+db.Actions()[0].ID+", guarded")
			db.equal("its own holders", len(must(db.Host.Gateway.Holders(db.t.Context(), g.Session, "")).Items), 0)
			db.hastyCheckpoint(g)
			db.hastyCheckpoint(g)
			db.allDone(1)
			db.equal("answer", kept.try("D"), "ok")
			db.run(g, "E")
			db.allDone(2)
		},
		"a wildcard rule has a lane for each host, and TLS closes cleanly": func(db *sqlServer) {
			db.Allow(api.EgressRule{Host: "*.example.com", Mode: api.ModeGuarded})
			g := db.NewSession()
			before := g.Checkpoint()
			visit := func(g *guest, host string) error {
				config := &tls.Config{ServerName: host, RootCAs: g.TLS.RootCAs.Clone()}
				config.RootCAs.AppendCertsFromPEM([]byte(db.Upstream.CACert))
				conn := tls.Client(must(g.Dial(db.t.Context(), "tcp", host+":443")), config)
				defer conn.Close()
				return conn.HandshakeContext(db.t.Context())
			}
			check(visit(g, "a.example.com"))
			fork := g.Fork(before, api.LedgerShared)
			db.equal("held", visit(fork, "a.example.com") != nil, true)
			check(visit(fork, "b.example.com"))
			check(visit(g.SuspendAndResume(nil), "a.example.com"))
		},
		"a lane is shared with HTTP": func(db *sqlServer) {
			shop, sql := api.EgressRule{Host: payHost, Lane: "shop", CACert: db.Upstream.CACert}, guardedSQL
			sql.Lane = "shop"
			db.Allow(shop, sql)
			db.expect(post(db.forkBeforeInsert(), order), held)
			g := db.NewSession()
			before := g.Checkpoint()
			db.expect(post(g, order), genuine)
			g = g.Restore(before)
			db.refuses(g, api.RefusedHeld)
			db.expect(post(g, order), replayed)
			db.run(g, "INSERT")
		},
		"on_divergence lets the guest waive, or pass": func(db *sqlServer) {
			rule := guardedSQL
			rule.OnDivergence = api.DivergenceAgent
			db.Allow(rule)
			fork := db.forkBeforeInsert()
			db.refuses(fork, api.RefusedHeld)
			db.expect(postTo(fork, waivers, all), genuine)
			db.run(fork, "INSERT")
			rule.OnDivergence = api.DivergenceAllow
			db.Allow(rule)
			db.run(db.forkBeforeInsert(), "INSERT")
			db.allDone(4)
		},
		"a guest cannot waive a lane that a guarded rule keeps for operators": func(db *sqlServer) {
			shop := api.EgressRule{Host: payHost, Lane: sqlHost, CACert: db.Upstream.CACert, OnDivergence: api.DivergenceAgent}
			db.Allow(shop, guardedSQL)
			g := db.NewSession()
			before := g.Checkpoint()
			db.expect(post(g, order), genuine)
			g = g.Restore(before)
			db.expect(postTo(g, waivers, all), genuine)
			db.refuses(g, api.RefusedHeld)
		},
		"a replaced execution gets nothing more through": func(db *sqlServer) {
			g := db.NewSession()
			c := db.open(g)
			g.Supplant(db.Host, g.Checkpoint())
			db.equal("answer", c.try("INSERT"), "reset")
			db.equal("statements", db.statements(), "")
		},
		"a build dials nothing": func(db *sqlServer) {
			build := db.NewBuild()
			db.equal("the build connected", db.dial(build) != nil, false)
			db.equal("log", db.verdictsOf(build), "egress_denied")
			db.equal("dialled", len(db.Upstream.Dialed()), 0)
		},
	}))
}

func TestAGuardedTunnelPassesNothingThatIsNotRecorded(t *testing.T) {
	unconfirmed := func(faults ...gatewaytest.Fault) func(*sqlServer) {
		return func(db *sqlServer) {
			g := db.NewSession()
			before := g.Checkpoint()
			db.disturbClaims(faults...)
			db.equal("answer", db.open(g).try("INSERT"), "reset")
			db.equal("refusal", refusedConnections(g)[0].Error.Code, api.RefusedLedgerDown)
			db.awaitState(api.ActionVoid)
			db.open(g)
			db.run(g.Restore(before), "AGAIN")
			db.equal("statements", db.statements(), "AGAIN")
		}
	}
	each(t, withSQL(map[string]func(*sqlServer){
		"without etcd, only traffic that has its action goes on": func(db *sqlServer) {
			g, other := db.NewSession(), db.NewSession()
			claimed, unclaimed := db.open(g, "A"), db.open(other)
			db.Host.Etcd.Down.Store(true)
			db.refuses(g, api.RefusedLedgerDown)
			db.equal("answers", claimed.try("B")+" "+unclaimed.try("C"), "ok reset")
			db.Host.Etcd.Down.Store(false)
			db.run(other, "D")
			db.equal("statements", db.statements(), "A B D")
			db.allDone(2)
		},
		"a request that names the host on another's connection is refused": func(db *sqlServer) {
			db.Allow(api.EgressRule{Host: payHost, Ports: []int{80}, Mode: api.ModeGuarded})
			g := db.NewSession()
			db.expect(postTo(g, "http://other.example.com/", order, "Host", payHost), "421 host_mismatch")
			db.effects(0)
			db.expect(postTo(g, "http://"+payHost+"/", order), genuine)
			db.allDone(1)
		},
		"so is one on a connection from before the guard, which is then closed": func(db *sqlServer) {
			const url = "http://" + payHost + "/"
			db.Allow(pay)
			g := db.NewSession()
			db.expect(get(g, url), genuine)
			db.awaitIdle(g)
			db.Allow(api.EgressRule{Host: payHost, Ports: []int{80}, Mode: api.ModeGuarded})
			db.expect(postTo(g, url, order), "421 host_mismatch")
			db.expect(postTo(g, url, order), genuine)
			db.effects(1)
			db.allDone(1)
		},
		"a claim whose reply is lost is made once": func(db *sqlServer) {
			g := db.NewSession()
			db.disturbClaims(gatewaytest.ReplyLost)
			db.run(g, "A")
			db.run(g, "B")
			db.allDone(1)
		},
		"a claim that is never confirmed holds no one": unconfirmed(gatewaytest.ReplyLost, gatewaytest.Refused),
		"a statement that the ledger cuts short holds": func(db *sqlServer) {
			g := db.NewSession()
			c := db.begin(g)
			db.hastyCheckpoint(g)
			db.Host.Etcd.Down.Store(true)
			db.equal("answer", c.try("MORE"), "reset")
			db.Host.Etcd.Down.Store(false)
			db.refuses(g, api.RefusedHeld)
		},
		"the quota": func(db *sqlServer) {
			db.withQuota(ledger.Usage{Etcd: 1})
			g := db.NewSession()
			c := db.open(g, "A")
			db.hastyCheckpoint(g)
			db.equal("answer", c.try("B"), "reset")
			db.equal("refusal", refusedConnections(g)[0].Error.Code, api.RefusedQuota)
			db.equal("statements", db.statements(), "A")
		},
	}))
}

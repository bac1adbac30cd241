package gateway_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

func TestStagedWrites(t *testing.T) {
	each(t, map[string]func(world){
		"of three forks, only the promoted one acts": func(w world) {
			forks := w.siblings("a", "b", "c")
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
			done := must(forks[1].Promote(w.Host))
			w.equal("sent and rejected", fmt.Sprint(len(done.Proposals), done.Rejected), "2 4")
			w.proposalStates(forks[0], "rejected rejected")
			w.stops("its sibling")(forks[2].Promote(w.Host))
			must(forks[1].Promote(w.Host))
			w.expect(post(forks[1], "b2"), genuine)
			w.stage(forks[0], "a3")
			w.arrived("b1 b2 b2")
		},
		"two deliberate writes are two, and a retry after a lost answer is one": func(w world) {
			g := w.stage(w.NewStaged(), order, order)
			dead := w.dieAt(ledger.PointProposed)
			w.expect(post(g, reworded), "reset")
			<-dead
			g = w.stage(w.crash(g), reworded, order)
			must(g.Promote(w.Host))
			w.arrived(strings.Join([]string{order, order, reworded, order}, " "))
		},
		"one that is staged after the check keeps its session from writing directly": func(w world) {
			g := w.NewStaged()
			when := must(w.Operator().CheckNothingStaged(w.t.Context(), g.Session))
			w.stage(g, "late")
			w.stops(catalog.ErrCondition.Error())(w.Catalog.Sessions.UpdateIf(w.t.Context(), w.Project, g.Session.ID, when, func(*catalog.Session) error { return nil }))
			w.stops("are pending")(w.Operator().CheckNothingStaged(w.t.Context(), g.Session))
		},
		"a rollback withdraws later ones, and a roll forward brings them back": func(w world) {
			g := w.stage(w.NewStaged(), "1")
			early := g.Checkpoint()
			late := w.stage(g, "2").Checkpoint()
			g = w.stage(g.Restore(early), "3")
			w.proposalStates(g, "pending withdrawn pending")
			w.stops("withdrawn")(w.approve(g.Proposals()[1]))
			must(g.Restore(late).Promote(w.Host))
			w.arrived("1 2")
		},
		"copies are sent once, and count as seen": func(w world) {
			g := w.stage(w.NewStaged(), "1")
			c := g.Checkpoint()
			shared, apart := w.StartStaged(w.Host, g.Session.FamilyID, "", c), w.StartStaged(w.Host, api.NewID("fam"), "", c)
			for _, each := range []*guest{shared, apart, g} {
				must(w.approve(each.Proposals()[0]))
			}
			w.arrived("1")
			must(shared.Promote(w.Host))
			w.expect(post(shared, "1"), genuine)
		},
		"a suspended fork is promoted from another host, and has missed nothing": func(w world) {
			g := w.stage(w.NewStaged(), "1", "2").SuspendAndResume(nil)
			g.Port.Close()
			must(g.Promote(w.StartHost(api.NewID("hst"))))
			w.equal("holders", len(must(w.Operator().Holders(w.t.Context(), g.Session, "")).Items), 0)
			w.expect(post(w.Attach(w.Host, g.NextEpoch()).Open(), "1"), genuine)
		},
		"one that the expiry job finds sent before its promotion says so is not missed": func(w world) {
			g := w.stage(w.NewStaged(), "1").SuspendAndResume(nil)
			g.Port.Close()
			w.at(ledger.PointDelivered, func() { check(w.Operator().ExpireProposals(w.t.Context())) })
			must(g.Promote(w.Host))
			w.equal("holders", len(must(w.Operator().Holders(w.t.Context(), g.Session, "")).Items), 0)
		},
		"a provisional ID is flagged": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Path: "/", Provisional: &api.Provisional{Status: 201, Body: `{"id":"{id}"}`}}}})
			g := w.NewStaged()
			made := w.expect(post(g, order), "201")
			id := made.header.Get(api.HeaderProposal)
			w.equal("the answer", made.body, `{"id":"`+id+`"}`)
			w.expect(postTo(g, charges+"/"+id+"/capture", ""), "201")
			w.expect(post(g, made.body), "201")
			w.equal("flags", fmt.Sprint(g.Proposals()[0].ProvisionalIDs, g.Proposals()[1].ProvisionalIDs, g.Proposals()[2].ProvisionalIDs), fmt.Sprintf("[] [%s] [%[1]s]", id))
			w.stops("--force")(g.Promote(w.Host))
			w.effects(0)
			must(w.Host.Gateway.Promote(w.t.Context(), w.Project, api.PromotionCreate{SessionID: g.Session.ID, Force: true}))
			w.effects(3)
		},
		"what cannot be kept is refused": func(w world) {
			w.Allow(pay, guardedSQL, api.EgressRule{Host: "log.example.com", Mode: api.ModeUnrecorded}, api.EgressRule{Host: "raw.example.com", Mode: api.ModeTunnel})
			g := w.NewStaged()
			w.expect(postTo(g, "https://log.example.com/", order), cannotPropose)
			w.expect(postTo(g, "http://cairn.internal/v1/once", `{"key":"k","command":["true"]}`), cannotPropose)
			w.expect(get(g, charges, "Upgrade", "websocket", "Connection", "Upgrade"), cannotPropose)
			w.expect(post(g, order, staleSignature("sqs")...), cannotPropose)
			w.expect(postTo(g, "http://raw.example.com/", order), "reset")
			w.expect(postTo(g, "http://"+sqlAddress, order), "reset")
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
			w.expect(get(g, "https://log.example.com/"), genuine)
		},
		"past the quota, until some expire": func(w world) {
			w.MaxProposals, w.Timing.Proposal = 2, time.Nanosecond
			w.Host = w.StartHost(api.NewID("hst"))
			g := w.stage(w.NewStaged(), "1")
			w.stops("expired")(w.approve(g.Proposals()[0]))
			w.stops("expired")(g.Promote(w.Host))
			w.MaxProposals, w.Timing.Proposal = 2, 0
			w.Host = w.StartHost(api.NewID("hst"))
			check(w.Operator().ExpireProposals(w.t.Context()))
			g.Port.Close()
			g = w.stage(w.Attach(w.Host, g.NextEpoch()).Open(), "2", "3")
			w.expect(post(g, "4"), "403 quota_exceeded")
			w.proposalStates(g, "expired pending pending")
		},
		"over HTTP/2, with a body that goes to the store": func(w world) {
			large := strings.Repeat("secret\x00\xff", 1<<16)
			must(w.stage(onlyHTTP2(w.NewStaged()), large).Promote(w.Host))
			w.arrived(large)
		},
		"a signed request is signed when it is sent": func(w world) {
			w.withAWSKey(pay, api.Credential{})
			w.serveSigned("eu-west-1/sqs", w.Upstream.Act)
			g := w.NewStaged()
			w.expect(postTo(g, queueURL, queueMessage, staleSignature("sqs")...), queued)
			must(g.Promote(w.Host))
			w.arrived(queueMessage)
		},
		"a git push": func(w world) {
			server, g := newGitServer(w, ""), w.NewStaged()
			server.clone(g).commit("second").run("git push -q")
			w.equal("main", server.history("main"), "first")
			must(g.Promote(w.Host))
			w.equal("main", server.history("main"), "first second")
		},
		"an MCP call": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}})
			const call = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"send"}}`
			g := w.NewStaged()
			var answer struct {
				ID     int
				Result struct{ Content []struct{ Text string } }
			}
			check(json.Unmarshal([]byte(w.expect(post(g, call), genuine).body), &answer))
			w.equal("the result", fmt.Sprint(answer.ID, " ", answer.Result.Content[0].Text), "7 "+gate.QueuedText(g.Proposals()[0].ID))
			must(g.Promote(w.Host))
			w.arrived(call)
		},
		"an email": func(w world) {
			w.Allow(api.EgressRule{Host: relayHost, Protocol: api.ProtocolSMTP})
			server, g := w.NewMailServer(), w.NewStaged()
			conn := must(g.Dial(w.t.Context(), "tcp", relayHost+":25"))
			sendMail(conn, 1, "ann", true)()
			check(conn.Close())
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
			shown := must(w.Operator().ProposedWrite(w.t.Context(), w.Project, g.Proposals()[0].ID))
			must(g.Promote(w.Host))
			w.equal("the message", fmt.Sprint(server.Messages()[0].To, server.Messages()[0].Data), fmt.Sprint([]string{"ann" + mailDomain}, string(shown.Body)))
		},
	})
}

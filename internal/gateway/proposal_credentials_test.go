package gateway_test

import (
	"fmt"
	"net/http"
	"net/smtp"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (w world) shownWrite(g *guest) api.ProposedWrite {
	return must(w.Operator().ProposedWrite(w.t.Context(), w.Project, g.Proposals()[0].ID))
}

// plainLogin is smtp.PlainAuth for a connection that has no TLS.
type plainLogin string

func (l plainLogin) Start(*smtp.ServerInfo) (string, []byte, error) { return "PLAIN", []byte(l), nil }
func (plainLogin) Next([]byte, bool) ([]byte, error)                { return nil, nil }

func TestAProposalKeepsItsGuestsCredentials(t *testing.T) {
	each(t, map[string]func(world){
		"over HTTP": func(w world) {
			g := w.NewStaged()
			w.expect(postTo(g, charges+"?n=1&api_key=mine", order, "Authorization", "Bearer mine", "Cookie", "lb=7"), queued)
			shown := w.shownWrite(g)
			w.equal("what is shown", fmt.Sprint(shown.Target, shown.Header["Authorization"], shown.Header["Cookie"]), "/v1/charges?n=1&api_key=[removed][[removed]] [[removed]]")
			must(g.Promote(w.Host))
			got := w.Upstream.Effects()[0]
			w.equal("what is sent", fmt.Sprint(got.URI, got.Header["Authorization"], got.Header["Cookie"]), "/v1/charges?n=1&api_key=mine[Bearer mine] [lb=7]")
		},
		"beside the rule's": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{SecretID: w.SetSecret("key", "the-secret", time.Time{}), Header: "X-Api-Key"}})
			g := w.NewStaged()
			w.expect(post(g, order, "X-Api-Key", "placeholder", "Authorization", "Bearer mine", "Cookie", "lb=7"), queued)
			must(g.Promote(w.Host))
			got := w.Upstream.Effects()[0].Header
			w.equal("what is sent", fmt.Sprint(got["X-Api-Key"], got["Authorization"], got["Cookie"]), "[the-secret] [Bearer mine] [lb=7]")
		},
		"over SMTP": func(w world) {
			w.Allow(api.EgressRule{Host: relayHost, Protocol: api.ProtocolSMTP})
			server, g := w.NewMailServer(), w.NewStaged()
			w.mailWithLogin(g, "\x00ann\x00caf\xe9")
			w.equal("the login shown", w.shownWrite(g).Login, "[removed]")
			must(g.Promote(w.Host))
			w.equal("the login sent", server.Messages()[0].Username+" "+server.Messages()[0].Password, "ann caf\xe9")
		},
	})
}

func TestAResendIsNoWayRoundAProposal(t *testing.T) {
	resending := func(rule api.EgressRule) api.EgressRule {
		rule.UpstreamIdempotency, rule.DoubtStatuses = &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"}, []int{http.StatusBadGateway}
		return rule
	}
	// doubt leaves a write in doubt that never arrived, and returns its session and a staged fork that missed it.
	doubt := func(w world) (*guest, *guest) {
		w.Allow(resending(pay))
		g := w.NewSession()
		staged := w.StartStaged(w.Host, g.Session.FamilyID, "", g.Checkpoint())
		w.failOnce(http.StatusBadGateway, false)
		post(g, order)
		w.awaitState(api.ActionInDoubt)
		return g, staged
	}
	each(t, map[string]func(world){
		"for a staged session": func(w world) {
			g, staged := doubt(w)
			w.equal("the refusal", post(staged, order).refusal().Code, api.RefusedInDoubt)
			w.effects(0)
			post(g, order)
			w.effects(1)
		},
		"for a write that has come to need approval": func(w world) {
			g, _ := doubt(w)
			w.Allow(resending(approving("1ms")))
			got := post(g, order)
			w.effects(0)
			w.equal("the refusal", got.refusal().Code, api.RefusedInDoubt)
		},
		"but an approved write is sent again": func(w world) {
			w.Allow(resending(approving("1ms")))
			g := w.NewSession()
			w.expect(post(g, order), awaiting)
			w.failOnce(http.StatusBadGateway, false)
			w.stops(g.Proposals()[0].ID)(w.approve(g.Proposals()[0]))
			w.awaitState(api.ActionInDoubt)
			post(g, order)
			w.effects(1)
			w.proposalStates(g, "sent")
		},
	})
}

// mailWithLogin sends one message through the relay, with the guest's own login.
func (w world) mailWithLogin(g *guest, login plainLogin) {
	c := must(smtp.NewClient(must(g.Dial(w.t.Context(), "tcp", relayHost+":25")), relayHost))
	check(c.Auth(login))
	check(c.Mail("agent" + mailDomain))
	check(c.Rcpt("bob" + mailDomain))
	message := must(c.Data())
	must(fmt.Fprint(message, "Subject: hello\r\n\r\nHello.\r\n"))
	check(message.Close())
	check(c.Quit())
}

package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestApproval(t *testing.T) {
	each(t, map[string]func(world){
		"a guest that waits gets the answer, and a repeat is a new proposal": func(w world) {
			w.Allow(approving("10m"))
			g := w.NewSession()
			result := later(func() reply { return post(g, order) })
			p := w.awaitProposal(g)
			eventually(w.t, "the wait does not count as work", func() bool { return time.Since(g.Port.LastActive()) > 10*time.Millisecond })
			w.effects(0)
			must(w.approve(p))
			w.equal("the answer", (<-result).body, `{"effect":1}`)
			w.Allow(approving("1ms"))
			w.expect(post(g, order), awaiting)
			w.proposalStates(g, "sent pending")
			must(w.approve(g.Proposals()[1]))
			w.effects(2)
		},
		"retries join one proposal, across a pause, and then get a replay": func(w world) {
			w.Allow(approving("1ms"))
			g := w.NewSession()
			id := w.expect(post(g, order), awaiting).refusal().ProposalID
			g = g.SuspendAndResume(nil)
			w.Allow(api.EgressRule{Host: payHost, ApprovalWait: "1ms"})
			w.equal("the retry's proposal", w.expect(post(g, order), awaiting).header.Get(api.HeaderProposal), id)
			must(w.approve(g.Proposals()[0]))
			w.expect(post(g, reworded), held)
			w.expect(post(g, order), replayed)
			w.effects(1)
		},
		"a rejection answers the request and its retries": func(w world) {
			w.Allow(approving("10m"))
			g := w.NewSession()
			result := later(func() reply { return post(g, order) })
			w.reject(w.awaitProposal(g), "too much")
			w.stops("too much")(nil, w.expect(<-result, "403 rejected").refusal())
			w.expect(post(g.Restore(g.Checkpoint()), order), "403 rejected")
			w.stops("rejected")(w.approve(g.Proposals()[0]))
			w.effects(0)
		},
		"what was shown is sent, byte for byte, with today's credential": func(w world) {
			rule := approving("1ms")
			rule.Credential = &api.Credential{SecretID: w.SetSecret("key", "first-secret", time.Time{}), Header: "Authorization"}
			rule.UpstreamIdempotency = &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"}
			w.Allow(rule)
			const body, target = "{ \"b\": 1,\r\n \"a\": \"\xff\" }", "/v1/a%2Fb?z=1&a=%20+"
			g := w.NewSession()
			w.expect(postTo(g, "https://"+payHost+target, body, "Authorization", "placeholder", "X-Note", "é"), awaiting)
			w.expect(postTo(g, "https://"+payHost+target, body, "Authorization", "placeholder", "X-Note", "é", "User-Agent", "retry"), awaiting)
			p := g.Proposals()[0]
			shown := must(w.Operator().ProposedWrite(w.t.Context(), w.Project, p.ID))
			w.SetSecret("key", "second-secret", time.Time{})
			must(w.approve(p))
			got := w.Upstream.Effects()[0]
			w.equal("the credential", got.Header.Get("Authorization"), "second-secret")
			got.Header.Del("Authorization")
			got.Header.Del("Content-Length")
			w.equal("what was shown", fmt.Sprint(shown.Target, string(shown.Body), shown.Header), fmt.Sprint(target, body, map[string][]string(got.Header)))
			w.equal("what was sent", got.URI+got.Body, target+body)
		},
		"a tightened policy refuses it": func(w world) {
			w.Allow(approving("1ms"))
			g := w.NewSession()
			w.expect(post(g, order), awaiting)
			w.Allow(api.EgressRule{Host: payHost, OtherWrites: api.OtherWritesDeny})
			w.stops("egress_denied")(w.approve(g.Proposals()[0]))
			w.proposalStates(g, "pending")
			w.effects(0)
		},
		"a guest can list it, and not approve it": func(w world) {
			w.Allow(approving("1ms"))
			g := w.NewSession()
			id := w.expect(post(g, order), awaiting).refusal().ProposalID
			w.equal("whether it is listed", strings.Contains(get(g, "http://cairn.internal/v1/proposals").body, id), true)
			w.expect(postTo(g, "http://cairn.internal/v1/proposals/"+id+"/approve", "{}"), "400 bad_request")
			w.effects(0)
		},
		"no other spelling gets past the route": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, ApprovalWait: "1ms", Presets: []string{"mcp"}, OtherWrites: api.OtherWritesAllow, Routes: []api.Route{
				{Method: "DELETE", Path: "/v1/charges", TreatAs: api.TreatAsApprove}, {Path: "/mcp", Operation: "pay", TreatAs: api.TreatAsApprove}, {Path: "/{any...}"},
			}})
			g := w.NewSession()
			w.expect(post(g, order, "X-HTTP-Method-Override", "DELETE"), awaiting)
			w.expect(request(w.t.Context(), g, "DELETE", charges+"/", ""), awaiting)
			const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`
			w.expect(postTo(g, "https://"+payHost+"/mcp", "["+fmt.Sprintf(call, "other")+","+fmt.Sprintf(call, "pay")+"]"), awaiting)
			w.expect(postTo(g, "https://"+payHost+"/mcp", "unreadable"), awaiting)
			w.effects(0)
		},
	})
}

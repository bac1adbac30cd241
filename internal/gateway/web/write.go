package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/reconcile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// write is a request as the ledger and upstream get it.
type write struct {
	ledger.Request
	// header is for upstream, and lacks the credential.
	header http.Header
	// push is set for a git push.
	push *gitpush.Push
	// provisional is its route's, or nil.
	provisional *api.Provisional
}

func idempotencyKey(h http.Header) string {
	return cmp.Or(h.Get("Idempotency-Key"), h.Get("X-Idempotency-Key"))
}

// describe fills in x.write.
func (x *Exchange) describe(t policy.Treatment, body *fingerprint.Body) *api.Refusal {
	header := x.req.Header.Clone()
	removeHopByHop(header)
	subject := fingerprint.Request{
		Method: x.req.Method, Origin: x.origin(), URL: x.stableURL(), Header: header, Body: body, PathValue: t.PathValue,
	}
	if c := x.rule.Credential; c != nil {
		subject.Credential = x.grant.SecretName(c.SecretID)
	}
	key, err := subject.Key(t.Key)
	if err != nil {
		return gate.Refuse(api.RefusedKeyMissing, "This request was not sent, because the policy needs %v to tell it from others: add that field.", err)
	}
	x.write = write{header: header, Request: ledger.Request{
		Method: x.req.Method, Origin: subject.Origin, Path: cmp.Or(subject.URL.EscapedPath(), "/"), Operation: cmp.Or(x.rpc.operation, t.Operation),
		Lane: cmp.Or(x.rule.Lane, x.host), Fingerprint: subject.Sum(t.Ignore),
		Key: key, KeyScope: t.KeyScope, KeyWindow: t.KeyWindow, Alias: idempotencyKey(header),
		AllowDivergence: x.rule.OnDivergence == api.DivergenceAllow, Permit: &x.grant.Permit,
	}}
	if x.spooled != nil {
		x.write.UploadTime = x.spooled.uploadTime()
	}
	refusal := x.describePush(subject, t.Ignore)
	if refusal != nil {
		return refusal
	}
	if x.rule.RecordsRequests() {
		x.write.Content = x.content(subject, t.Ignore)
	}
	if x.rpc.callsTool() {
		// All the rounds of a call have one gist. An agent can repeat only the
		// first, so that one takes the result of any.
		x.write.Gist, x.write.Exact = subject.Sum(slices.Concat(t.Ignore, roundFields)), x.rpc.laterRound
	}
	askPlain(header)
	// A stored request would name an MCP session that is over.
	if u := x.rule.UpstreamIdempotency; u != nil && x.session == nil {
		x.prepareResend(u)
	}
	x.describeProposal(t, body)
	x.write.Lookup = reconcile.Prepare(x.grant, x.rule, t, subject, x.write.Operation)
	return nil
}

// record answers a write through the ledger.
func (x *Exchange) record() {
	s := &sender{x: x}
	x.write.Ready = s.ready
	connect := s.connect
	if x.spooled != nil {
		connect = x.spooled.watch(connect)
	}
	x.gate.Record(gate.Write{
		Request: &x.write.Request, Use: x.use, Begin: s.begin, Replan: x.replan, Connect: connect, HangUp: s.hangUp,
		Answer: func(answer *ledger.Answer, err error) { s.d.answer(answer, err, s) },
	})
}

func (s *sender) begin() *delivery.Delivery {
	x := s.x
	d, err := x.TakeOver()
	if err != nil {
		x.Refuse(gate.Busy()) // with no answer, net/http would send a 200
		return nil
	}
	if x.rpc.isCall() && x.call == nil {
		x.calls.add(x.callKey(x.rpc.id), d.Call)
	}
	s.d = d
	return d.Delivery
}

func (x *Exchange) replan(latest *gate.Grant) *api.Refusal {
	refusal := x.plan(latest)
	if refusal == nil && (x.kind != policy.Write || x.rule.Mode != api.ModeLedger) {
		return gate.Busy() // the next try will be proxied
	}
	return refusal
}

package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// queueLimit is how long a write waits for one of its guest's others to finish.
const queueLimit = time.Minute

// write is a request as the ledger and upstream get it.
type write struct {
	ledger.Request
	// header is for upstream, and lacks the credential.
	header http.Header
	// push is set for a git push.
	push *gitpush.Push
}

func idempotencyKey(h http.Header) string {
	return cmp.Or(h.Get("Idempotency-Key"), h.Get("X-Idempotency-Key"))
}

// describe fills in x.write.
func (x *exchange) describe(t policy.Treatment, body *fingerprint.Body) *api.Refusal {
	header := x.req.Header.Clone()
	removeHopByHop(header)
	subject := fingerprint.Request{
		Method: x.req.Method, Origin: x.origin(), URL: x.req.URL, Header: header, Body: body, PathValue: t.PathValue,
	}
	if c := x.rule.Credential; c != nil {
		subject.Credential = x.grant.secrets[c.SecretID].name
	}
	key, err := subject.Key(t.Key)
	if err != nil {
		return refuse(api.RefusedKeyMissing, "This request was not sent, because the policy needs %v to tell it from others: add that field.", err)
	}
	x.write = write{header: header, Request: ledger.Request{
		Method: x.req.Method, Origin: subject.Origin, Path: cmp.Or(x.req.URL.EscapedPath(), "/"), Operation: x.rpc.operation,
		Lane: cmp.Or(x.rule.Lane, x.host), Fingerprint: subject.Sum(t.Ignore),
		Key: key, KeyScope: t.KeyScope, KeyWindow: t.KeyWindow, Alias: idempotencyKey(header),
		AllowDivergence: x.rule.OnDivergence == api.DivergenceAllow, Permit: &x.grant.permit,
	}}
	x.describePush(subject, t.Ignore)
	if x.rpc.callsTool() {
		// All the rounds of a call have one gist. An agent can repeat only the
		// first, so that one takes the result of any.
		x.write.Gist, x.write.Exact = subject.Sum(slices.Concat(t.Ignore, roundFields)), x.rpc.laterRound
	}
	askPlain(header)
	if u := x.rule.UpstreamIdempotency; u != nil {
		x.prepareResend(u)
	}
	return nil
}

// record answers a write through the ledger.
func (x *exchange) record() {
	g := x.p.g
	g.writes.Add(1)
	defer g.writes.Add(-1)
	d, err := x.takeOver()
	if err != nil {
		x.refuse(busy()) // with no answer, net/http would send a 200
		return
	}
	defer d.close()
	if x.rpc.isCall() {
		x.p.calls.add(x.callKey(x.rpc.id), d.call)
	}
	s := &sender{x: x, d: d}
	waiting, cancel := context.WithTimeout(d.ctx, queueLimit)
	defer cancel()
	if g.closing.Load() || x.p.writing.Acquire(waiting, 1) != nil {
		d.answer(nil, busy(), s)
		return
	}
	defer x.p.writing.Release(1)
	defer s.hangUp()
	answer, err := x.decide(d, s)
	d.answer(answer, err, s)
}

// decide puts the write to the ledger, under the latest policy.
func (x *exchange) decide(d *delivery, s *sender) (*ledger.Answer, error) {
	for {
		x.write.Gone = d.gone
		answer, err := x.p.execution.Do(d.ctx, x.write.Request, s.connect)
		if !errors.Is(err, ledger.ErrOutdated) {
			return answer, err
		}
		latest, err := x.p.refresh(d.ctx)
		if err != nil {
			return nil, ledger.LedgerDown()
		}
		refusal := x.plan(latest)
		if refusal != nil {
			return nil, refusal
		}
		if x.kind != policy.Write || x.rule.Mode != api.ModeLedger {
			return nil, busy() // the next try will be proxied
		}
	}
}

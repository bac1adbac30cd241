package email

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// submission is a message that has been read whole, on its way to a reply.
type submission struct {
	session  *session
	envelope *envelope
	data     []byte

	// These are set by plan.
	grant   *gate.Grant
	rule    *policy.Rule
	request ledger.Request
	// addressing is the name of a header field that can add recipients, if there is one.
	addressing string
	// standIn, if set, answers in place of upstream.
	standIn func() *api.Response
}

func (s *session) data() {
	e := s.envelope
	switch {
	case e != nil && e.spoiled != nil:
		s.envelope = nil
		s.say(refusalReply(e.spoiled))
		return
	case e == nil || len(e.to) == 0:
		s.say(reply{503, "DATA comes after MAIL and RCPT"})
		return
	}
	s.envelope = nil
	s.say(reply{354, "End the message with <CR><LF>.<CR><LF>"})
	_ = s.conn.SetReadDeadline(time.Now().Add(uploadTimeout))
	c := &content{gate: s.gate}
	defer c.keepRoom(0)
	whole := c.read(s.in)
	s.over = s.over || !whole
	if c.refusal != nil {
		s.refuse(c.refusal)
		return
	}
	s.turn = s.gate.Deliveries.BeginTurn(s.gate.Ctx, s.conn.Conn, s.conn.Raw, s.in)
	(&submission{session: s, envelope: e, data: c.data}).submit()
	s.turn.Close()
	s.over = s.over || !s.turn.InStep()
}

func (m *submission) submit() {
	s := m.session
	if rule := s.ruleIn(s.gate.Grant()); rule != nil && !s.recorded(rule) {
		s.gate.Recheck(s.gate.Ctx) // no claim will find out that the policy has changed
	}
	if _, refusal := s.underLatest(m.plan); refusal != nil {
		m.say(s.render(refusal))
		return
	}
	if m.grant.StandIn != nil {
		// Even a message that is treated as a read must reach no one.
		var done func()
		m.standIn, done = m.grant.StandIn(s.turn.Ctx, gate.StandInRequest{
			Method: api.MethodMail, Host: s.conn.Name, URL: &url.URL{Path: "/"}, Rule: m.rule.Name, Write: true, Mail: true,
		})
		defer done()
	}
	out := &sender{m: m}
	if !s.recorded(m.rule) {
		m.pass(out)
		return
	}
	s.gate.Record(gate.Write{
		Request: &m.request, Use: s.use, Begin: m.begin, Replan: m.replan, Connect: out.connect, HangUp: out.hangUp,
		Answer: func(answer *ledger.Answer, err error) {
			out.hangUp() // or upstream's goodbye would hold up the guest's, for which a capture waits
			m.answer(answer, err)
		},
	})
}

func (m *submission) begin() *delivery.Delivery {
	s := m.session
	if err := s.gate.Limits.UsingLedger.Wait(s.turn.Ctx); err != nil {
		m.explain(err)
		return nil
	}
	return s.turn.Delivery
}

// answer gives the guest what the ledger returned.
func (m *submission) answer(answer *ledger.Answer, err error) {
	if err != nil {
		m.explain(err)
		return
	}
	turn, said := m.session.turn, m.session.renderAnswer(answer)
	turn.Deliver(answer, func() { _, _ = turn.Write(said.bytes()) })
}

// explain tells the guest why nothing was sent.
func (m *submission) explain(err error) {
	s := m.session
	refusal, refused := errors.AsType[*api.Refusal](err)
	declined, byUpstream := errors.AsType[reply](err)
	switch {
	case s.turn.Ctx.Err() != nil:
		s.note(gate.VerdictAbandoned, 0, "")
		// A client that sent ahead, or closed only its own side, is still listening.
		m.say(refusalReply(gate.Refuse(api.RefusedBadRequest, "This message was not sent, because its sender did not wait: after the final dot, send nothing and keep the connection open until the reply comes.")))
	case byUpstream:
		s.note(verdictDeclined, declined.code, "")
		m.say(declined)
	case refused:
		m.say(s.render(refusal))
	default:
		m.say(s.render(gate.Busy()))
	}
}

// say gives a reply that no action stands behind. The turn ends first, or the
// guest's next command could be taken for an interruption.
func (m *submission) say(r reply) {
	m.session.turn.Close()
	m.session.say(r)
}

// pass sends a message that the ledger has no part in.
func (m *submission) pass(out *sender) {
	s := m.session
	defer out.hangUp()
	send, err := out.connect(s.turn.Ctx)
	if err == nil && !m.stillAllowed(s.gate.Grant()) {
		err = gate.Busy() // the next try will be told what has changed
	}
	if err := cmp.Or(err, s.turn.Ctx.Err()); err != nil {
		m.explain(err)
		return
	}
	ctx, cancel := context.WithTimeout(s.turn.Ctx, replyTimeout)
	defer cancel()
	outcome := send(ctx, ledger.Dispatch{})
	if outcome.Response == nil {
		m.say(s.render(gate.Refuse(api.RefusedUpstreamFailed, "It is not known whether this message was sent (%s): check before you send it again.", outcome.Detail)))
		return
	}
	verdict := gate.VerdictUnrecorded
	if s.treatment(m.rule).Kind == policy.Read {
		verdict = gate.VerdictRead
	}
	s.note(verdict, outcome.Response.Status, "")
	m.say(reply{outcome.Response.Status, string(outcome.Response.Body)})
}

package email

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// describeProposal adds to m.request what it takes to keep it as a proposal.
func (m *submission) describeProposal(t policy.Treatment, parts []part) {
	p := m.grant.Proposing(m.rule, t, m.proposed)
	for _, each := range parts {
		p.Flagged = ledger.ProvisionalIDs(p.Flagged, each.body)
		for _, f := range each.fields {
			p.Flagged = ledger.ProvisionalIDs(p.Flagged, []byte(f.value))
		}
	}
	m.request.Proposing = p
}

// proposed returns the message as it is kept, with no login.
func (m *submission) proposed() (*ledger.Message, *api.Refusal) {
	s, e := m.session, m.envelope
	if s.login != nil && m.rule.Credential == nil {
		return nil, gate.CannotPropose("it comes with a login of its own, which Cairn does not keep: leave that out, or ask an operator to give rule %q a credential", m.rule.Name)
	}
	return &ledger.Message{
		Protocol: api.ProtocolSMTP, Host: s.conn.Name, Port: int(s.conn.Port), TLS: s.secure,
		Hello: s.hello, ImplicitTLS: s.conn.ImplicitTLS, SMTPUTF8: e.utf8, From: e.from, To: e.to, Body: m.data,
	}, nil
}

// Plan applies a grant to a proposal's message, as if its guest had just sent it, for hostd to send.
func Plan(g *gate.Gate, grant *gate.Grant, kept *ledger.Message) (_ ledger.Request, _ ledger.Connect, hangUp func(), _ error) {
	s := &session{gate: g, conn: Conn{Name: kept.Host, Port: uint16(kept.Port), ImplicitTLS: kept.ImplicitTLS}, secure: kept.TLS, hello: kept.Hello}
	m := &submission{session: s, envelope: &envelope{from: kept.From, to: kept.To, utf8: kept.SMTPUTF8}, data: kept.Body}
	refusal := m.plan(grant)
	if refusal == nil && !s.recorded(m.rule) {
		refusal = gate.NoLongerRecorded(m.rule)
	}
	if refusal != nil {
		return ledger.Request{}, nil, nil, refusal
	}
	out := &sender{m: m}
	connect := func(ctx context.Context) (ledger.Wire, error) {
		wire, err := out.connect(ctx)
		if declined, ok := errors.AsType[reply](err); ok {
			return nil, gate.Refuse(api.RefusedUpstreamFailed, "The mail server said: %v", declined)
		}
		return wire, err
	}
	return m.request, connect, out.hangUp, nil
}

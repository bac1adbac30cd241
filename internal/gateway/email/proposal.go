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

// proposed returns the message as it is kept, with the guest's login unless the rule replaces that.
func (m *submission) proposed() (*ledger.Message, *api.Refusal) {
	s, e := m.session, m.envelope
	kept := &ledger.Message{
		Protocol: api.ProtocolSMTP, Host: s.conn.Name, Port: int(s.conn.Port), TLS: s.secure,
		Hello: s.hello, ImplicitTLS: s.conn.ImplicitTLS, SMTPUTF8: e.utf8, From: e.from, To: e.to, Body: m.data,
	}
	if l := s.login; l != nil && m.rule.Credential == nil {
		kept.Login = &ledger.Login{Mechanism: l.mechanism, Identity: []byte(l.identity), Username: []byte(l.username), Password: []byte(l.password)}
	}
	return kept, nil
}

// Plan applies a grant to a proposal's message, as if its guest had just sent it, for hostd to send.
func Plan(g *gate.Gate, grant *gate.Grant, kept *ledger.Message) (_ ledger.Request, _ ledger.Connect, hangUp func(), _ error) {
	s := &session{gate: g, conn: Conn{Name: kept.Host, Port: uint16(kept.Port), ImplicitTLS: kept.ImplicitTLS}, secure: kept.TLS, hello: kept.Hello}
	if l := kept.Login; l != nil {
		s.login = &login{mechanism: l.Mechanism, identity: string(l.Identity), username: string(l.Username), password: string(l.Password)}
	}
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

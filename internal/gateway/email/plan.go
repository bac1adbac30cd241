package email

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// plan applies a grant to the message.
func (m *submission) plan(g *gate.Grant) *api.Refusal {
	s := m.session
	if refusal := s.checkRecipients(g, m.envelope.to...); refusal != nil {
		return refusal
	}
	m.grant, m.rule = g, s.ruleIn(g)
	parsed, refusal := s.gate.AwaitParse()
	if refusal != nil {
		return refusal
	}
	defer parsed()
	parts, err := parse(m.data)
	if errors.Is(err, errIntricate) {
		return gate.Refuse(api.RefusedTooLarge, "This message was not sent, because %v: make it simpler.", err)
	}
	if err != nil {
		return malformed("it is not header fields, an empty line and a body that is as they describe it (%s)", gate.Clip(err.Error(), 200))
	}
	m.addressing = addressingField(parts[0])
	if refusal := m.checkAddressing(m.rule); refusal != nil {
		return refusal
	}
	return m.describe(meaning{origin: gate.MailOrigin(s.conn.Name, s.conn.Port), envelope: m.envelope, parts: parts})
}

// describe fills in m.request.
func (m *submission) describe(said meaning) *api.Refusal {
	if c := m.rule.Credential; c != nil {
		said.credential = m.grant.SecretName(c.SecretID)
	}
	t := m.session.treatment(m.rule)
	key, err := said.key(t.Key)
	if err != nil {
		return gate.Refuse(api.RefusedKeyMissing, "This message was not sent, because the policy needs %v to tell it from others: add that field.", err)
	}
	m.request = ledger.Request{
		Method: api.MethodMail, Origin: said.origin, Path: "/", Lane: cmp.Or(m.rule.Lane, m.session.conn.Name),
		Fingerprint: said.sum(t.Ignore), Key: key, KeyScope: t.KeyScope, KeyWindow: t.KeyWindow,
		AllowDivergence: m.rule.OnDivergence == api.DivergenceAllow, Permit: &m.grant.Permit,
	}
	m.describeProposal(t, said.parts)
	if to := m.envelope.to; m.rule.RecordsRequests() {
		m.request.Content = said.recorded(m.data, t.Ignore)
		m.request.Operation = "to " + to[0]
		if len(to) > 1 {
			m.request.Operation += fmt.Sprintf(" and %d more", len(to)-1)
		}
	}
	return nil
}

func (m *submission) replan(latest *gate.Grant) *api.Refusal {
	refusal := m.plan(latest)
	if refusal == nil && !m.session.recorded(m.rule) {
		return gate.Busy() // the next try will be passed on
	}
	return refusal
}

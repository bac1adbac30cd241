package email

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// underLatest applies a check, and looks for a newer grant before it refuses.
func (s *session) underLatest(check func(*gate.Grant) *api.Refusal) (*gate.Grant, *api.Refusal) {
	known := s.gate.Grant()
	refusal := check(known)
	if refusal == nil {
		return known, nil
	}
	latest := s.gate.Recheck(s.gate.Ctx)
	if latest == known {
		return known, refusal
	}
	return latest, check(latest)
}

// Each of these checks includes the one before it.

func (s *session) checkHost(g *gate.Grant) *api.Refusal {
	server := gate.HostPort(s.conn.Name, s.conn.Port)
	switch {
	case g.Stale:
		return ledger.Stale()
	case g.Permit.PolicyID == "":
		return gate.Refuse(api.RefusedDenied, "This session has no policy, so it cannot send email through %s: ask an operator to give it one that allows that host.", server)
	case s.ruleIn(g) == nil:
		return gate.Refuse(api.RefusedDenied, "This session's policy does not allow email through %s: do without it, or ask an operator to add a rule with the protocol smtp.", server)
	}
	return nil
}

func (s *session) checkSending(g *gate.Grant) *api.Refusal {
	if refusal := s.checkHost(g); refusal != nil {
		return refusal
	}
	rule := s.ruleIn(g)
	switch t := s.treatment(rule); {
	case t.Kind == policy.Denied:
		return gate.Refuse(api.RefusedDenied, "This message was not sent, because %s: do without it, or ask an operator to change the policy.", t.Reason)
	case rule.Credential != nil && !s.secure && !rule.Credential.AllowPlaintext:
		return gate.Refuse(api.RefusedDenied, "The credential for %s is sent only over TLS: use STARTTLS, or port 465.", s.conn.Name)
	case g.Staged && !s.recorded(rule):
		return gate.Unrecorded(rule)
	case s.gate.Build && s.recorded(rule):
		return gate.NoLedger()
	}
	return nil
}

func (s *session) checkRecipients(g *gate.Grant, addresses ...string) *api.Refusal {
	if refusal := s.checkSending(g); refusal != nil {
		return refusal
	}
	rule := s.ruleIn(g)
	for _, address := range addresses {
		if !rule.AllowsRecipient(address) {
			return gate.Refuse(api.RefusedDenied, "This message was sent to no one, because rule %q does not list %s in its recipients: leave that address out, or ask an operator to add it.", rule.Name, address)
		}
	}
	return nil
}

// addressingFields have SendGrid, SparkPost and Mandrill write to people outside the envelope.
var addressingFields = []string{"X-SMTPAPI", "X-MSYS-API", "X-MC-BccAddress"}

// addressingField returns the first of those that a message has, or "".
func addressingField(message part) string {
	for _, name := range addressingFields {
		if len(message.values(name)) > 0 {
			return name
		}
	}
	return ""
}

// checkAddressing does not read the field's value, which a service may read otherwise.
func (m *submission) checkAddressing(rule *policy.Rule) *api.Refusal {
	if m.addressing == "" || len(rule.Recipients) == 0 {
		return nil
	}
	return gate.Refuse(api.RefusedDenied, "This message was sent to no one, because rule %q lists its recipients, and the header field %s can add others: leave that field out.", rule.Name, m.addressing)
}

// stillAllowed reports whether a message that was planned could be sent in the same way under g.
func (m *submission) stillAllowed(g *gate.Grant) bool {
	s := m.session
	rule := s.ruleIn(g)
	return gate.SameReach(m.rule, rule) && s.checkRecipients(g, m.envelope.to...) == nil && m.checkAddressing(rule) == nil
}

// treatment classifies once for each rule, since nothing in a message bears on it.
func (s *session) treatment(rule *policy.Rule) policy.Treatment {
	if s.classified != rule {
		s.classified, s.treated = rule, rule.ClassifyMail()
	}
	return s.treated
}

// recorded reports whether a rule's messages go through the ledger.
func (s *session) recorded(rule *policy.Rule) bool {
	return rule.Mode == api.ModeLedger && s.treatment(rule).Kind == policy.Write
}

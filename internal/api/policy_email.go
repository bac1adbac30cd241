package api

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// MethodMail is the method of an action that is an email. Its path is "/".
	MethodMail = "MAIL"
	// MaxRuleRecipients bounds a rule's Recipients.
	MaxRuleRecipients = 1000

	maxMailAddressBytes = 254
)

// The fields of PartEnvelope.
const (
	EnvelopeFrom = "from"
	EnvelopeTo   = "to"
)

// mailAddressPattern has no quoted form, in which a name could hold another address.
var mailAddressPattern = regexp.MustCompile("^[\\pL\\pM\\pN.!#$%&'*+/=?^_`{|}~-]+" + `(@[\pL\pM\pN._-]+|@\[[0-9A-Za-z.:]+\])?$`)

// IsMailAddress reports whether text can stand in an envelope. A server's own
// users, such as postmaster, need no domain.
func IsMailAddress(text string) bool {
	return len(text) <= maxMailAddressBytes && mailAddressPattern.MatchString(text)
}

// MailPorts returns the ports on which a host is taken to have one mail service.
func MailPorts() []int { return EgressRule{Protocol: ProtocolSMTP}.EffectivePorts() }

func (v *Validator) egressEmail(r EgressRule) {
	for i, route := range r.Routes {
		v.emailFields(Index("routes", i)+".key", route.Key, r.Protocol)
		v.emailFields(Index("routes", i)+".ignore", route.Ignore, r.Protocol)
	}
	if r.Protocol != ProtocolSMTP {
		if len(r.Recipients) > 0 {
			v.Addf("recipients", `is for email: remove it, or set protocol to "smtp"`)
		}
		return
	}
	forHTTP := map[string]bool{
		"presets": len(r.Presets) > 0, "no_effect_statuses": len(r.NoEffectStatuses) > 0, "no_effect_body": len(r.NoEffectBody) > 0,
		"upstream_idempotency": r.UpstreamIdempotency != nil,
	}
	for i, route := range r.Routes {
		path := Index("routes", i)
		forHTTP[path+".method"], forHTTP[path+".operation"] = route.Method != "", route.Operation != ""
		if route.Path != "/" {
			v.Addf(path+".path", `an email has no path: write "/"`)
		}
	}
	for attribute, set := range Sorted(forHTTP) {
		if set {
			v.Addf(attribute, "has no effect on email: remove it, or change protocol")
		}
	}
	if r.Credential != nil && r.Credential.Username == "" {
		v.Addf("credential.username", "is required for email: the gateway logs in with it, and with the secret as the password")
	}
	v.emailRecipients(r.Recipients)
}

func (v *Validator) emailFields(path string, selectors []string, protocol string) {
	for i, text := range selectors {
		s, err := ParseSelector(text)
		inEnvelope := s.Part == PartEnvelope && slices.Contains([]string{EnvelopeFrom, EnvelopeTo}, s.Name)
		inHeader := s.Part == PartHeader && httpTokenPattern.MatchString(s.Name)
		switch {
		case err != nil: // routeFields reports it
		case protocol != ProtocolSMTP && s.Part == PartEnvelope:
			v.Addf(Index(path, i), `%q is a field of an email: remove it, or set protocol to "smtp"`, text)
		case protocol == ProtocolSMTP && !inEnvelope && !inHeader:
			v.Addf(Index(path, i), "%q is not a field of an email: write header.NAME, envelope.to or envelope.from", text)
		}
	}
}

func (v *Validator) emailRecipients(recipients []string) {
	if len(recipients) > MaxRuleRecipients {
		v.Addf("recipients", "has %d entries, and the limit is %d", len(recipients), MaxRuleRecipients)
		return
	}
	for i, recipient := range recipients {
		name, domain, _ := strings.Cut(recipient, "@")
		if !IsMailAddress(recipient) || domain == "" || name != "*" && strings.Contains(name, "*") {
			v.Addf(Index("recipients", i), `%q is not an address such as "ann@example.com", or "*@example.com" for a whole domain`, recipient)
		}
	}
}

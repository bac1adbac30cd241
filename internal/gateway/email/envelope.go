package email

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

const maxRecipients = 1000

// envelope says who a message is from and to.
type envelope struct {
	from string
	to   []string
	// utf8 is true if the guest asked for SMTPUTF8.
	utf8 bool
	// spoiled is the first refusal of a recipient. It answers the rest of the
	// transaction, since most clients would go on and write to the others.
	spoiled *api.Refusal
}

func (s *session) mail(argument string) {
	if s.hello == "" || s.envelope != nil {
		s.say(reply{503, "MAIL comes after EHLO, and once for each message"})
		return
	}
	e, refusal := parseSender(argument)
	if refusal == nil {
		_, refusal = s.underLatest(s.checkSending)
	}
	if refusal != nil {
		s.refuse(refusal)
		return
	}
	s.envelope = e
	s.say(accepted)
}

func (s *session) recipient(argument string) {
	e := s.envelope
	switch {
	case e == nil:
		s.say(reply{503, "RCPT comes after MAIL"})
	case e.spoiled != nil:
		s.say(refusalReply(e.spoiled))
	default:
		e.spoiled = s.addRecipient(argument)
		if e.spoiled != nil {
			s.refuse(e.spoiled)
			return
		}
		s.say(accepted)
	}
}

func (s *session) addRecipient(argument string) *api.Refusal {
	e := s.envelope
	address, parameters, ok := parsePath("TO:", argument)
	switch {
	case !ok || !api.IsMailAddress(address) || len(parameters) > 0:
		return malformed("%q is not a recipient such as TO:<ann@example.com>", gate.Clip(argument, 100))
	case slices.Contains(e.to, address):
		return nil
	case len(e.to) == maxRecipients:
		return gate.Refuse(api.RefusedTooLarge, "This message was not sent, because it may have at most %d recipients: write to fewer at a time.", maxRecipients)
	}
	e.to = append(e.to, address)
	_, refusal := s.underLatest(func(g *gate.Grant) *api.Refusal { return s.checkRecipients(g, address) })
	return refusal
}

func parseSender(argument string) (*envelope, *api.Refusal) {
	address, parameters, ok := parsePath("FROM:", argument)
	if !ok || address != "" && !api.IsMailAddress(address) {
		return nil, malformed("%q is not a sender such as FROM:<ann@example.com>", gate.Clip(argument, 100))
	}
	e := &envelope{from: address}
	for _, parameter := range parameters {
		switch name, value, _ := strings.Cut(strings.ToUpper(parameter), "="); {
		case name == "SMTPUTF8":
			e.utf8 = true
		case name == "SIZE":
			// It is only a forecast, so one that is not a number does no harm.
			if size, _ := strconv.ParseUint(value, 10, 64); size > gate.MaxRequestBytes {
				return nil, tooLarge()
			}
		case name == "AUTH", name == "BODY" && (value == "7BIT" || value == "8BITMIME"):
		default:
			return nil, malformed("the gateway does not offer MAIL's parameter %q", gate.Clip(parameter, 100))
		}
	}
	return e, nil
}

// parsePath splits an argument such as FROM:<ann@example.com> SIZE=7.
func parsePath(keyword, argument string) (address string, parameters []string, ok bool) {
	if !strings.EqualFold(gate.Clip(argument, len(keyword)), keyword) {
		return "", nil, false
	}
	words := strings.Fields(argument[len(keyword):])
	if len(words) == 0 {
		return "", nil, false
	}
	address, opened := strings.CutPrefix(words[0], "<")
	address, closed := strings.CutSuffix(address, ">")
	// Without a copy, each of an envelope's addresses could keep maxCommandBytes in memory.
	return strings.Clone(address), words[1:], opened == closed
}

func malformed(cause string, args ...any) *api.Refusal {
	return gate.Refuse(api.RefusedBadRequest, "This message was not sent, because "+cause+": mend it, and send it again.", args...)
}

func tooLarge() *api.Refusal {
	return gate.Refuse(api.RefusedTooLarge, "This message was not sent, because it may have at most %d MiB once it is encoded: attach less, or send a link.", gate.MaxRequestBytes>>20)
}

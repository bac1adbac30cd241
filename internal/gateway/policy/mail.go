package policy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// MatchMail is Match for email.
func (p *Policy) MatchMail(host string, port uint16) *Rule {
	if r := p.Covering(host, port); r != nil && r.Protocol == api.ProtocolSMTP {
		return r
	}
	return nil
}

// ClassifyMail says how the rule treats every message.
func (r *Rule) ClassifyMail() Treatment {
	return r.Classify(&http.Request{Method: api.MethodMail, URL: &url.URL{Path: "/"}}, nil)
}

// AllowsRecipient takes an address for which api.IsMailAddress holds.
func (r *Rule) AllowsRecipient(address string) bool {
	address = FoldAddress(address)
	name, domain, _ := strings.Cut(address, "@")
	// Many servers pass ann%other.org@example.com and other.org!ann@example.com on to other.org.
	relayed := strings.ContainsAny(name, "%!")
	return len(r.Recipients) == 0 || slices.ContainsFunc(r.Recipients, func(allowed string) bool {
		allowed = FoldAddress(allowed)
		return allowed == address || allowed == "*@"+domain && !relayed
	})
}

// FoldAddress lowers only ASCII. Unicode would turn the Kelvin sign into a k, and so
// one mailbox into another.
func FoldAddress(address string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, address)
}

package gate

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Origin names a service as the ledger does. It leaves out a default port.
func Origin(scheme, host string, port uint16) string {
	return scheme + "://" + strings.TrimSuffix(HostPort(host, port), ":"+defaultPorts[scheme])
}

// MailOrigin is Origin for email. It leaves out all the usual ports, since a message
// must not escape its declared key by taking another way to the same service.
func MailOrigin(host string, port uint16) string {
	origin := Origin(api.ProtocolSMTP, host, port)
	if slices.Contains(api.MailPorts(), int(port)) {
		return origin[:strings.LastIndexByte(origin, ':')]
	}
	return origin
}

// RuleFor returns the rule for an action's origin, or nil.
func RuleFor(rules *policy.Policy, origin string) *policy.Rule {
	u, err := url.Parse(origin)
	if err != nil {
		return nil
	}
	if u.Scheme == api.ProtocolSMTP && u.Port() == "" {
		return strictestForMail(rules, u.Hostname())
	}
	port, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16) // 0 matches no rule
	if u.Scheme == api.ProtocolSMTP {
		return rules.MatchMail(u.Hostname(), uint16(port))
	}
	return rules.Match(u.Hostname(), uint16(port))
}

// strictestForMail chooses among a host's rules for the usual ports the one whose
// holds are the hardest to lift.
func strictestForMail(rules *policy.Policy, host string) (strictest *policy.Rule) {
	strictness := func(rule *policy.Rule) int {
		if rule.Mode != api.ModeLedger {
			return -1
		}
		return slices.Index([]string{api.DivergenceAllow, api.DivergenceAgent, api.DivergenceOperator}, rule.OnDivergence)
	}
	for _, port := range api.MailPorts() {
		rule := rules.MatchMail(host, uint16(port))
		if rule != nil && (strictest == nil || strictness(rule) > strictness(strictest)) {
			strictest = rule
		}
	}
	return strictest
}

// HostPort is net.JoinHostPort for a port that is a number.
func HostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

package gate

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Origin names a service as the ledger does. It leaves out a default port.
func Origin(scheme, host string, port uint16) string {
	return scheme + "://" + strings.TrimSuffix(HostPort(host, port), ":"+defaultPorts[scheme])
}

// RuleFor returns the rule for an action's origin, or nil.
func RuleFor(rules *policy.Policy, origin string) *policy.Rule {
	u, err := url.Parse(origin)
	if err != nil {
		return nil
	}
	port, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16) // 0 matches no rule
	return rules.Match(u.Hostname(), uint16(port))
}

// HostPort is net.JoinHostPort for a port that is a number.
func HostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

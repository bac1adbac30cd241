package gateway

import (
	"net"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/email"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// speaksMail reports whether a connection is for SMTP. One to a port for mail is,
// even with no rule, so that it can be told why it is refused.
func speaksMail(g *gate.Grant, conn *sniffed) bool {
	if g.Policy.MatchMail(conn.name, conn.port) != nil {
		return true
	}
	// A rule for a wildcard may yet apply, once the guest has named the host.
	otherUse := func(rule *policy.Rule) bool {
		return rule.Protocol != api.ProtocolSMTP && slices.Contains(rule.Ports, int(conn.port))
	}
	return slices.Contains(api.MailPorts(), int(conn.port)) && !slices.ContainsFunc(g.Policy.Rules, otherUse)
}

func (p *Port) serveMail(conn *sniffed, secure bool) {
	email.Serve(p.gate, email.Conn{
		Conn: conn, Raw: conn.Conn, Name: conn.name, Port: conn.port, ImplicitTLS: secure,
		StartTLS: func() (net.Conn, error) { return p.endTLS(conn) },
	})
}

package api

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	// MaxPolicySecrets keeps a policy's references within one etcd transaction.
	MaxPolicySecrets = 32
	// MaxPolicyRules bounds a policy's rules, and MaxRuleRoutes a rule's routes.
	MaxPolicyRules = 256
	MaxRuleRoutes  = 256
)

var (
	egressHostPattern = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]{0,62})(\.[a-z0-9_][a-z0-9_-]{0,62})*$`)
	httpTokenPattern  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// The gateway frames and routes each request itself.
	framingHeaders = []string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer"}
)

// Validate checks the request.
func (c PolicyCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	v.egress(c.Egress)
	return v.Err()
}

// Validate checks the fields that are set.
func (u PolicyUpdate) Validate() error {
	var v Validator
	v.Nest("", u.MetaUpdate.Validate())
	v.egress(deref(u.Egress))
	return v.Err()
}

func (v *Validator) egress(rules map[string]EgressRule) {
	if len(rules) > MaxPolicyRules {
		v.Addf("egress", "has %d rules, and the limit is %d", len(rules), MaxPolicyRules)
		return
	}
	secrets, owners := map[string]bool{}, map[string]string{}
	for name, rule := range Sorted(rules) {
		path := Key("egress", name)
		if name == "" || len(name) > 255 || strings.ContainsFunc(name, unicode.IsControl) {
			v.Addf(path, "a rule's name is 1 to 255 bytes, with no control character")
		}
		v.Nest(path, rule.Validate())
		if rule.Credential != nil {
			secrets[rule.Credential.SecretID] = true
		}
		for _, port := range rule.EffectivePorts() {
			target := fmt.Sprintf("%s:%d", CanonicalHost(rule.Host), port)
			if other, taken := owners[target]; taken && other != name && rule.Host != "" {
				v.Addf(path+".host", "rule %q also covers %s: merge the two, or give them different ports", other, target)
				break
			}
			owners[target] = name
		}
	}
	if len(secrets) > MaxPolicySecrets {
		v.Addf("egress", "uses %d secrets, and the limit is %d", len(secrets), MaxPolicySecrets)
	}
}

// Validate checks one rule. Its paths start inside the rule.
func (r EgressRule) Validate() error {
	var v Validator
	v.egressHost(r.Host)
	for i, port := range r.Ports {
		if port < 1 || port > 65535 {
			v.Addf(Index("ports", i), "%d is not a port from 1 to 65535", port)
		}
	}
	OneOf(&v, "mode", r.Mode, ModeLedger, ModeUnrecorded, ModeTunnel, ModeGuarded)
	OneOf(&v, "protocol", r.Protocol, ProtocolHTTP, ProtocolSMTP)
	OneOf(&v, "websockets", r.WebSockets, WebSocketsUnrecorded, WebSocketsGuarded, WebSocketsDeny)
	OneOf(&v, "other_writes", r.OtherWrites, OtherWritesAllow, OtherWritesDeny)
	OneOf(&v, "on_divergence", r.OnDivergence, DivergenceOperator, DivergenceAgent, DivergenceAllow)
	for i, preset := range r.Presets {
		if !slices.Contains(Presets(), preset) {
			v.Addf(Index("presets", i), "%q is not one of %q", preset, Presets())
		}
	}
	for i, status := range r.NoEffectStatuses {
		if status < 300 || status > 599 {
			v.Addf(Index("no_effect_statuses", i), "%d is not a status from 300 to 599", status)
		}
	}
	for i, status := range r.DoubtStatuses {
		switch at := Index("doubt_statuses", i); {
		case status < 400 || status > 599:
			v.Addf(at, "%d is not a status from 400 to 599", status)
		case slices.Contains(r.NoEffectStatuses, status):
			v.Addf(at, "%d is also in no_effect_statuses: keep it in one of the two", status)
		}
	}
	if len(r.Lane) > 255 || strings.ContainsFunc(r.Lane, unicode.IsControl) {
		v.Addf("lane", "is at most 255 bytes, with no control character")
	}
	v.egressUpstream(r)
	v.egressCredential(r)
	v.egressRoutes(r)
	v.egressTunnel(r)
	v.egressEmail(r)
	v.egressNoEffectBody(r)
	v.egressProposals(r)
	return v.Err()
}

func (v *Validator) egressHost(host string) {
	name := CanonicalHost(host)
	switch {
	case name == "*":
	case name == GuestAPIHost:
		v.Addf("host", "%s is Cairn's own name, and needs no rule", GuestAPIHost)
	case len(name) > 253 || !egressHostPattern.MatchString(strings.TrimPrefix(name, "*.")):
		v.Addf("host", `%q is not a host: write a name such as "api.example.com", "*.example.com" or "*", with no scheme, port or path`, host)
	}
}

func (v *Validator) egressUpstream(r EgressRule) {
	if r.ConnectTo != "" {
		host, portText, err := net.SplitHostPort(r.ConnectTo)
		port, notPort := strconv.ParseUint(portText, 10, 16)
		_, notAddress := netip.ParseAddr(host)
		if err != nil || notPort != nil || port == 0 || (notAddress != nil && !egressHostPattern.MatchString(CanonicalHost(host))) {
			v.Addf("connect_to", `%q is not a host and port such as "10.0.0.5:8443"`, r.ConnectTo)
		}
	}
	if r.CACert != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(UnixText(r.CACert))) {
		v.Addf("ca_cert", "holds no PEM certificate: give the file's contents, not its path")
	}
	if u := r.UpstreamIdempotency; u != nil {
		v.egressHeader("upstream_idempotency.header", u.Header)
		v.Nest("upstream_idempotency.window", u.Window.Validate())
		if u.Window == "" {
			v.Addf("upstream_idempotency.window", `is required: say how long the service remembers a key, such as "24h"`)
		}
		if r.Credential != nil && strings.EqualFold(r.Credential.Header, u.Header) && u.Header != "" {
			v.Addf("upstream_idempotency.header", "%q already carries the credential", u.Header)
		}
	}
}

func (v *Validator) egressHeader(path, name string) {
	if !httpTokenPattern.MatchString(name) || slices.Contains(framingHeaders, strings.ToLower(name)) {
		v.Addf(path, "%q is not a header that a rule can set", name)
	}
}

// Package policy applies a policy's egress rules: which one covers a host, and
// whether a request under it is a read, a write or denied.
package policy

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Policy is a set of rules, ready for use. It is safe for concurrent use. The
// zero Policy allows nothing.
type Policy struct {
	// Rules is in order of name.
	Rules  []*Rule
	byHost map[string][]*Rule
}

// Rule is an api.EgressRule with its host in canonical form, and its defaults
// filled in.
type Rule struct {
	api.EgressRule
	Name string
	// Roots verifies upstream. It is nil for the system's alone.
	Roots *x509.CertPool
	// HoldsRefs is true if a missed git push holds later pushes to its refs.
	HoldsRefs bool

	routes     routeTable
	listsWrite bool
	presets    []preset
}

// Compile fails only for rules that their own Validate would refuse.
func Compile(rules map[string]api.EgressRule) (*Policy, error) {
	p := &Policy{byHost: map[string][]*Rule{}}
	for name, given := range api.Sorted(rules) {
		if err := given.Validate(); err != nil {
			return nil, fmt.Errorf("egress rule %q: %w", name, err)
		}
		r := compileRule(name, given)
		p.Rules = append(p.Rules, r)
		p.byHost[r.Host] = append(p.byHost[r.Host], r)
	}
	return p, nil
}

func compileRule(name string, given api.EgressRule) *Rule {
	r := &Rule{EgressRule: given, Name: name, routes: compileRoutes(given.Routes)}
	r.Host, r.Ports, r.Mode = api.CanonicalHost(r.Host), r.EffectivePorts(), cmp.Or(r.Mode, api.ModeLedger)
	for _, route := range r.Routes {
		r.listsWrite = r.listsWrite || cmp.Or(route.TreatAs, api.TreatAsWrite) == api.TreatAsWrite || route.TreatAs == api.TreatAsApprove
	}
	if r.listsWrite {
		r.OtherWrites = cmp.Or(r.OtherWrites, api.OtherWritesDeny)
	}
	r.HoldsRefs = r.Uses("git") && given.OnDivergence != api.DivergenceAllow
	for _, name := range r.Presets {
		r.presets = append(r.presets, presets[name])
		r.OnDivergence = cmp.Or(r.OnDivergence, presets[name].onDivergence)
	}
	r.OtherWrites, r.OnDivergence = cmp.Or(r.OtherWrites, api.OtherWritesAllow), cmp.Or(r.OnDivergence, api.DivergenceOperator)
	if r.CACert != "" {
		system, _ := x509.SystemCertPool() // a host may have none
		r.Roots = cmp.Or(system, x509.NewCertPool())
		r.Roots.AppendCertsFromPEM([]byte(api.UnixText(r.CACert)))
	}
	return r
}

// Match returns the rule that covers a host and a port, unless it is for email.
// Such a rule allows nothing else there, and lets no wider rule do so.
func (p *Policy) Match(host string, port uint16) *Rule {
	if r := p.Covering(host, port); r != nil && r.Protocol != api.ProtocolSMTP {
		return r
	}
	return nil
}

// Covering returns the most specific rule for a canonical host and a port: the
// name itself, then the longest suffix, then "*". It returns nil if there is none.
func (p *Policy) Covering(host string, port uint16) *Rule {
	if host == "" || host == api.GuestAPIHost || strings.Contains(host, "*") {
		return nil
	}
	for pattern, rest := host, host; ; {
		for _, r := range p.byHost[pattern] {
			if slices.Contains(r.Ports, int(port)) {
				return r
			}
		}
		if pattern == "*" {
			return nil
		}
		_, rest, _ = strings.Cut(rest, ".")
		pattern = strings.TrimSuffix("*."+rest, ".")
	}
}

// Uses reports whether the rule has a preset.
func (r *Rule) Uses(preset string) bool { return slices.Contains(r.Presets, preset) }

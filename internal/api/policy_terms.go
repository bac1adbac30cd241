package api

import (
	"fmt"
	"slices"
	"strings"
)

// The values of EgressRule.Mode.
const (
	ModeLedger     = "ledger"
	ModeUnrecorded = "unrecorded"
	ModeTunnel     = "tunnel"
	ModeGuarded    = "guarded"
)

// The values of EgressRule.Protocol.
const (
	ProtocolHTTP = "http"
	ProtocolSMTP = "smtp"
)

// The values of EgressRule.WebSockets.
const (
	WebSocketsUnrecorded = "unrecorded"
	WebSocketsGuarded    = "guarded"
	WebSocketsDeny       = "deny"
)

// The values of Route.TreatAs.
const (
	TreatAsWrite = "write"
	TreatAsRead  = "read"
	TreatAsDeny  = "deny"
	// TreatAsApprove is a write that waits for a person.
	TreatAsApprove = "approve"
)

// The values of EgressRule.OtherWrites.
const (
	OtherWritesAllow = "allow"
	OtherWritesDeny  = "deny"
)

// The values of EgressRule.OnDivergence: who may clear a hold.
const (
	DivergenceOperator = "operator"
	DivergenceAgent    = "agent"
	DivergenceAllow    = "allow"
)

// LeavesDoubt reports whether a write that gets this status may still have taken
// effect, unless a rule says otherwise. Proxies and databases answer 408 (timeout)
// and 499 (cancelled) when they stop waiting for a write that goes on.
func LeavesDoubt(status int) bool { return status >= 500 || status == 408 || status == 499 }

// GuestAPIHost is the name at which a guest reaches Cairn itself.
const GuestAPIHost = "cairn.internal"

// CanonicalHost returns the form in which host names are compared.
func CanonicalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// EffectivePorts returns the rule's ports, or the default ones.
func (r EgressRule) EffectivePorts() []int {
	switch {
	case len(r.Ports) > 0:
		return r.Ports
	case r.Protocol == ProtocolSMTP:
		return []int{25, 465, 587}
	}
	return []int{80, 443}
}

// RecordsRequests reports whether the ledger keeps what the rule's writes said.
func (r EgressRule) RecordsRequests() bool { return r.RecordRequests == nil || *r.RecordRequests }

// Pattern returns the route as a pattern of http.ServeMux.
func (r Route) Pattern() string { return strings.TrimSpace(strings.ToUpper(r.Method) + " " + r.Path) }

// The parts of a request that a Selector can name.
const (
	PartBody   = "body"
	PartQuery  = "query"
	PartHeader = "header"
	PartPath   = "path"
	// PartEnvelope is for email.
	PartEnvelope = "envelope"
)

// Selector names a field of a request, in a route's Key or Ignore:
// body.invoice, body.lines.0.sku, query.page, header.X-Order, or path.id for
// the route's {id}. In Ignore, a body step of * stands for every member.
type Selector struct {
	Part string
	// Name is all that follows the part.
	Name string
}

// ParseSelector splits and checks a selector.
func ParseSelector(text string) (Selector, error) {
	part, name, _ := strings.Cut(text, ".")
	s := Selector{Part: part, Name: name}
	if !slices.Contains([]string{PartBody, PartQuery, PartHeader, PartPath, PartEnvelope}, part) || slices.Contains(s.Steps(), "") {
		return s, fmt.Errorf("%q does not name a field: write body.NAME, query.NAME, header.NAME or path.NAME", text)
	}
	return s, nil
}

// Steps returns the way down to a field of a body.
func (s Selector) Steps() []string { return strings.Split(s.Name, ".") }

func (s Selector) String() string { return s.Part + "." + s.Name }

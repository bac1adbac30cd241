package web

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// plan applies a grant to the request, and reads the body if that takes it.
func (x *Exchange) plan(g *gate.Grant) *api.Refusal {
	x.grant, x.rule = g, g.Policy.Match(x.host, x.port)
	switch {
	case g.Stale:
		return ledger.Stale()
	case g.Permit.PolicyID == "":
		return gate.Refuse(api.RefusedDenied, "This session has no policy, so it cannot reach %s: ask an operator to give it one that allows that host.", gate.Clip(x.origin(), 270))
	case x.rule == nil:
		return gate.Refuse(api.RefusedDenied, "This session's policy does not allow %s: do without it, or ask an operator to add a rule.", gate.Clip(x.origin(), 270))
	case x.rule.Mode == api.ModeGuarded:
		// The connection was made to another name, or under an earlier policy, so it has no guard.
		if x.w != nil { // a proposal has no connection
			x.w.Header().Set("Connection", "close")
		}
		return gate.Refuse(api.RefusedMisdirected, "This request was not sent, because %s is behind a guarded tunnel and this connection is not one: look that host up again, and make a new connection to it.", gate.Clip(x.origin(), 270))
	case x.rule.Credential != nil && !x.conn.Secure && !x.rule.Credential.AllowPlaintext:
		return gate.Refuse(api.RefusedDenied, "The credential for %s is sent only over TLS: use https.", x.host)
	case webSockets(x.rule, x.req) == api.WebSocketsDeny:
		return gate.Refuse(api.RefusedDenied, "Rule %q allows no WebSocket to %s: use plain requests, or ask an operator to change the policy.", x.rule.Name, gate.Clip(x.origin(), 270))
	case g.Staged && webSockets(x.rule, x.req) != "":
		return ledger.CannotStage("a WebSocket could carry any write")
	}
	t := x.rule.Classify(x.req, nil)
	x.blind = t.Kind
	// A stand-in or staging, like the ledger, must not take a read for a write.
	if t.Kind == policy.Write && (x.rule.Mode == api.ModeLedger || g.StandIn != nil || g.Staged) || t.Kind == policy.Denied && t.BodyMatters {
		var refusal *api.Refusal
		t, refusal = x.planBody(t)
		if refusal != nil {
			return refusal
		}
	}
	x.kind = t.Kind
	if t.Kind == policy.Denied {
		return gate.Refuse(api.RefusedDenied, "This request was not sent, because %s: do without it, or ask an operator to change the policy.", t.Reason)
	}
	if g.Staged && t.Kind == policy.Write && x.rule.Mode != api.ModeLedger {
		return gate.Unrecorded(x.rule)
	}
	return nil
}

// planBody reads the body, and describes the request if it is a write to record. Of
// its treatment it returns only the kind and the reason, since the rest holds the parsed body.
func (x *Exchange) planBody(blind policy.Treatment) (policy.Treatment, *api.Refusal) {
	refusal := x.takeBody(x.rule.WhyParse(x.req, blind))
	if refusal != nil {
		return blind, refusal
	}
	recorded := func(t policy.Treatment) bool { return t.Kind == policy.Write && x.rule.Mode == api.ModeLedger }
	t := blind
	if x.spooled != nil {
		t = x.rule.Classify(x.req, fingerprint.LargeBody(x.req.Header, x.spooled.Open))
		if recorded(t) {
			refusal = x.scan(t.Body)
		}
	}
	if refusal != nil {
		return blind, refusal
	}
	parsed, refusal := x.gate.AwaitParse()
	if refusal != nil {
		return blind, refusal
	}
	defer parsed()
	if x.spooled == nil {
		body := fingerprint.ParseBody(x.req.Header, x.body)
		x.rpc = parseRPC(body.JSON, x.rule.Uses("mcp"))
		t = x.rule.Classify(x.req, body)
	}
	if recorded(t) {
		refusal = x.describe(t, t.Body)
		x.write.Room = x.MakeAnswerRoom
	}
	return policy.Treatment{Kind: t.Kind, Reason: t.Reason}, refusal
}

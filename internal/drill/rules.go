package drill

import (
	"maps"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// These return changed copies of a policy's rules. None turns a write into a
// read, which would go to the real upstream.

// withoutLedger returns the rules for the control.
func withoutLedger(rules map[string]api.EgressRule) map[string]api.EgressRule {
	changed := maps.Clone(rules)
	for name, r := range rules {
		if r.Tunnels() {
			changed[name] = api.EgressRule{Host: r.Host, Ports: r.Ports, Mode: api.ModeTunnel}
			continue
		}
		r.Mode, r.Routes = api.ModeUnrecorded, slices.Clone(r.Routes)
		r.NoEffectBody, r.RecordRequests, r.ApprovalWait = nil, nil, "" // these need a ledger
		if r.WebSockets == api.WebSocketsGuarded {
			r.WebSockets = api.WebSocketsUnrecorded
		}
		for i := range r.Routes {
			r.Routes[i].Key, r.Routes[i].KeyWindow, r.Routes[i].Reconcile, r.Routes[i].Provisional = nil, "", nil, nil
			if r.Routes[i].TreatAs == api.TreatAsApprove {
				r.Routes[i].TreatAs = api.TreatAsWrite
			}
		}
		changed[name] = r
	}
	return changed
}

// withoutWrites has one rule deny every write. Removing the rule would hand its
// host to any wildcard, and cut off the reads that it allows.
func withoutWrites(rules map[string]api.EgressRule, name string) map[string]api.EgressRule {
	changed, r := maps.Clone(rules), rules[name]
	if r.Tunnels() {
		// A tunnel's rule can deny nothing, and none of its traffic may pass for a read.
		changed[name] = api.EgressRule{Host: r.Host, Ports: r.Ports, Routes: []api.Route{{Path: "/{any...}", TreatAs: api.TreatAsDeny}}, OtherWrites: api.OtherWritesDeny}
		return changed
	}
	if r.Protocol != api.ProtocolSMTP {
		r.WebSockets = api.WebSocketsDeny
	}
	r.OtherWrites, r.Routes = api.OtherWritesDeny, slices.Clone(r.Routes)
	for i, route := range r.Routes {
		// A drill counts every email as a write, whatever its route says.
		if route.TreatAs != api.TreatAsRead || r.Protocol == api.ProtocolSMTP {
			r.Routes[i] = api.Route{Method: route.Method, Path: route.Path, Operation: route.Operation, TreatAs: api.TreatAsDeny}
		}
	}
	changed[name] = r
	return changed
}

func needsApproval(r api.EgressRule) bool {
	return slices.ContainsFunc(r.Routes, func(route api.Route) bool { return route.TreatAs == api.TreatAsApprove })
}

// withLongestWait keeps a run from depending on how soon the drill's approval comes.
func withLongestWait(rules map[string]api.EgressRule) map[string]api.EgressRule {
	changed := maps.Clone(rules)
	for name, r := range rules {
		if needsApproval(r) {
			r.ApprovalWait = "10m"
			changed[name] = r
		}
	}
	return changed
}

// withSecret replaces one secret with another wherever it is used.
func withSecret(rules map[string]api.EgressRule, from, to string) map[string]api.EgressRule {
	changed := maps.Clone(rules)
	for name, r := range rules {
		if r.Credential != nil && r.Credential.SecretID == from {
			r.Credential = new(*r.Credential)
			r.Credential.SecretID = to
			changed[name] = r
		}
	}
	return changed
}

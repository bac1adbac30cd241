package api

// Tunnels reports whether the rule carries any TCP, with or without a guard.
func (r EgressRule) Tunnels() bool { return r.Mode == ModeTunnel || r.Mode == ModeGuarded }

// UsesLedger reports whether the rule's traffic makes actions, and can be held.
func (r EgressRule) UsesLedger() bool { return r.Mode != ModeUnrecorded && r.Mode != ModeTunnel }

func (v *Validator) egressTunnel(r EgressRule) {
	if !r.Tunnels() {
		v.egressWebSockets(r)
		return
	}
	for attribute, set := range Sorted(map[string]bool{
		"ca_cert": r.CACert != "", "credential": r.Credential != nil, "presets": len(r.Presets) > 0,
		"routes": len(r.Routes) > 0, "other_writes": r.OtherWrites != "", "no_effect_statuses": len(r.NoEffectStatuses) > 0,
		"doubt_statuses": len(r.DoubtStatuses) > 0, "upstream_idempotency": r.UpstreamIdempotency != nil,
		"protocol": r.Protocol != "", "websockets": r.WebSockets != "", "no_effect_body": len(r.NoEffectBody) > 0,
		"record_requests": r.RecordRequests != nil,
	}) {
		if set {
			v.Addf(attribute, "has no effect on a tunnel, whose bytes the gateway does not read: remove it, or change mode")
		}
	}
	for attribute, value := range Sorted(map[string]string{"lane": r.Lane, "on_divergence": r.OnDivergence}) {
		if value != "" && r.Mode == ModeTunnel {
			v.Addf(attribute, `has no effect on a tunnel that the ledger does not see: remove it, or set mode to "guarded"`)
		}
	}
}

func (v *Validator) egressWebSockets(r EgressRule) {
	switch {
	case r.WebSockets != "" && r.Protocol == ProtocolSMTP:
		v.Addf("websockets", "is for HTTP: remove it, or change protocol")
	case r.WebSockets == WebSocketsGuarded && r.Mode == ModeUnrecorded:
		v.Addf("websockets", "an unrecorded rule has no ledger to guard them: remove it, or change mode")
	}
}

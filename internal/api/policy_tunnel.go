package api

func (v *Validator) egressTunnel(r EgressRule) {
	if r.Mode != ModeTunnel {
		return
	}
	for attribute, set := range Sorted(map[string]bool{
		"ca_cert": r.CACert != "", "credential": r.Credential != nil, "presets": len(r.Presets) > 0,
		"routes": len(r.Routes) > 0, "other_writes": r.OtherWrites != "", "lane": r.Lane != "",
		"on_divergence": r.OnDivergence != "", "no_effect_statuses": len(r.NoEffectStatuses) > 0,
		"doubt_statuses": len(r.DoubtStatuses) > 0, "upstream_idempotency": r.UpstreamIdempotency != nil,
	}) {
		if set {
			v.Addf(attribute, "has no effect on a tunnel, whose bytes the gateway does not read: remove it, or change mode")
		}
	}
}

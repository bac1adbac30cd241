package api

func (v *Validator) egressEmail(r EgressRule) {
	if r.Protocol != ProtocolSMTP && len(r.Recipients) > 0 {
		v.Addf("recipients", `is for email: remove it, or set protocol to "smtp"`)
	}
}

package api

// Presets returns the names that EgressRule.Presets may hold.
func Presets() []string {
	return []string{"anthropic", "git", "graphql", "mcp", "npm", "openai", "stripe"}
}

// FieldValues gives a value, as text, for each of some fields of a JSON body.
type FieldValues map[string]string

func (v *Validator) egressNoEffectBody(r EgressRule) {
	if len(r.NoEffectBody) > 0 && r.Mode == ModeUnrecorded {
		v.Addf("no_effect_body", "an unrecorded rule has no ledger to tell: remove it, or change mode")
	}
}

package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Presets returns the names that EgressRule.Presets may hold.
func Presets() []string {
	return []string{
		"anthropic", "aws", "bedrock", "gemini", "git", "github", "google", "graphql", "mail", "mcp", "npm", "openai", "slack", "stripe", "twilio",
	}
}

// maxNoEffectFields bounds the work of judging an answer.
const maxNoEffectFields = 16

// FieldValues gives a value, as text, for each of some fields of a JSON body.
// Dots in a name lead into objects and arrays.
type FieldValues map[string]string

// UnmarshalJSON takes false, 0 and null for "false", "0" and "null".
func (f *FieldValues) UnmarshalJSON(data []byte) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(data, &given); err != nil || given == nil {
		return err
	}
	values := FieldValues{}
	for name, raw := range Sorted(given) {
		text := string(raw)
		switch raw[0] {
		case '{', '[':
			return fmt.Errorf(`field %q needs a string, a number, true, false or null: to look inside it, write a name such as "error.code"`, name)
		case '"':
			if err := json.Unmarshal(raw, &text); err != nil {
				return err
			}
		}
		values[name] = text
	}
	*f = values
	return nil
}

func (v *Validator) egressNoEffectBody(r EgressRule) {
	if len(r.NoEffectBody) > 0 && r.Mode == ModeUnrecorded {
		v.Addf("no_effect_body", "an unrecorded rule has no ledger to tell: remove it, or change mode")
	}
	if len(r.NoEffectBody) > maxNoEffectFields {
		v.Addf("no_effect_body", "has %d fields, and the limit is %d", len(r.NoEffectBody), maxNoEffectFields)
		return
	}
	for name := range Sorted(r.NoEffectBody) {
		if steps := strings.Split(name, "."); slices.Contains(steps, "") || slices.Contains(steps, "*") {
			v.Addf(Key("no_effect_body", name), `does not name one field: write a name such as "ok" or "errors.0.code"`)
		}
	}
}

package gate

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Secret returns the value of a secret that a rule uses, or a refusal if it cannot be used.
func (t *Grant) Secret(id string) (value string, refusal *api.Refusal) {
	s := t.secrets[id]
	switch {
	case s.value == "":
		return "", Refuse(api.RefusedCredential, "The secret %q cannot be read, so this request was not sent: ask an operator to set it again.", s.name)
	case !s.expires.IsZero() && time.Now().After(s.expires):
		return "", Refuse(api.RefusedCredential, "The secret %q has expired, so this request was not sent: try again once an operator has rotated it.", s.name)
	}
	return s.value, nil
}

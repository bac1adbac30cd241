package gate

import (
	"encoding/base64"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

// Credential is a secret, ready to be added to a request. The zero value adds nothing.
type Credential struct {
	Header, Value string
	Secrets       redact.Secrets
}

// Credential returns the rule's, or a refusal if it cannot be used.
func (t *Grant) Credential(rule *policy.Rule) (Credential, *api.Refusal) {
	c := rule.Credential
	if c == nil {
		return Credential{}, nil
	}
	switch s := t.secrets[c.SecretID]; {
	case s.value == "":
		return Credential{}, Refuse(api.RefusedCredential, "The secret %q cannot be read, so this request was not sent: ask an operator to set it again.", s.name)
	case !s.expires.IsZero() && time.Now().After(s.expires):
		return Credential{}, Refuse(api.RefusedCredential, "The secret %q has expired, so this request was not sent: try again once an operator has rotated it.", s.name)
	case c.Username != "":
		pair := base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + s.value))
		return Credential{"Authorization", "Basic " + pair, redact.New(s.value, pair)}, nil
	default:
		return Credential{c.Header, c.Prefix + s.value, redact.New(s.value)}, nil
	}
}

// SecretName returns the name of a secret that a rule uses.
func (t *Grant) SecretName(id string) string { return t.secrets[id].name }

package gateway

import (
	"encoding/base64"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

// credential is a secret, ready to be added to a request. The zero value adds nothing.
type credential struct {
	header, value string
	secrets       redact.Secrets
}

// credential returns the rule's, or a refusal if it cannot be used.
func (t *grant) credential(rule *policy.Rule) (credential, *api.Refusal) {
	c := rule.Credential
	if c == nil {
		return credential{}, nil
	}
	switch s := t.secrets[c.SecretID]; {
	case s.value == "":
		return credential{}, refuse(api.RefusedCredential, "The secret %q cannot be read, so this request was not sent: ask an operator to set it again.", s.name)
	case !s.expires.IsZero() && time.Now().After(s.expires):
		return credential{}, refuse(api.RefusedCredential, "The secret %q has expired, so this request was not sent: try again once an operator has rotated it.", s.name)
	case c.Username != "":
		pair := base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + s.value))
		return credential{"Authorization", "Basic " + pair, redact.New(s.value, pair)}, nil
	default:
		return credential{c.Header, c.Prefix + s.value, redact.New(s.value)}, nil
	}
}

func (c credential) addTo(h http.Header) {
	if c.header != "" {
		h.Set(c.header, c.value)
	}
}

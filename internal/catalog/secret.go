package catalog

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Secret is the record of a secret.
type Secret struct {
	Meta
	Stored
	Revision     int64     `json:"revision"`
	ValueVersion int64     `json:"value_version,omitempty"`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`

	// Sealed is the value, sealed by the cluster key with the ID as context.
	Sealed []byte `json:"sealed"`
}

// View returns what the API shows of the secret, which is never its value.
func (s *Secret) View() api.Secret {
	return api.Secret{Meta: s.view(), Revision: s.Revision, ValueVersion: s.ValueVersion, ExpiresAt: s.ExpiresAt}
}

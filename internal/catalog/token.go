package catalog

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Token is the record of a token.
type Token struct {
	Meta
	Stored
	Role        api.Role  `json:"role"`
	SessionID   string    `json:"session_id,omitempty"`
	AllProjects bool      `json:"all_projects,omitempty"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`

	// Hash is the SHA-256 of the token's text.
	Hash string `json:"hash"`
}

// Expired reports whether the token's time is up at now.
func (t *Token) Expired(now time.Time) bool { return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt) }

// View returns what the API shows of the token, without its text.
func (t *Token) View() api.Token {
	return api.Token{Meta: t.view(), Role: t.Role, SessionID: t.SessionID, AllProjects: t.AllProjects, ExpiresAt: t.ExpiresAt}
}

package api

import (
	"strings"
	"time"
)

// Role is what a token may do in its project.
type Role string

// The roles, from the most rights to the fewest.
const (
	// RoleAdmin may write, and manage tokens.
	RoleAdmin Role = "admin"
	// RoleWrite may change objects, run commands, and make single-session tokens.
	RoleWrite Role = "write"
	// RoleReadOnly may read objects, which is enough for a plan. It cannot see into a guest.
	RoleReadOnly Role = "read-only"
	// RoleSession may read and work in one session, and change nothing about it.
	RoleSession Role = "single-session"
)

// Token lets a caller use the API. hostd keeps only its hash.
type Token struct {
	Meta
	Role      Role   `json:"role"`
	SessionID string `json:"session_id,omitempty"`
	// AllProjects extends the role to every project, and to the cluster itself.
	AllProjects bool      `json:"all_projects,omitempty"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
	// Secret is what a client sends. Only the answer to the create has it.
	Secret string `json:"token,omitempty"`
}

// TokenCreate makes a token. It never outlives the token that made it.
type TokenCreate struct {
	Naming
	Role Role `json:"role"`
	// SessionID is an ID or a name, for RoleSession.
	SessionID   string   `json:"session_id,omitempty"`
	AllProjects bool     `json:"all_projects,omitempty"`
	TTL         Duration `json:"ttl,omitempty"`
}

// Validate checks the request.
func (c TokenCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	if c.Role == "" {
		v.Addf("role", "is required")
	}
	OneOf(&v, "role", c.Role, RoleAdmin, RoleWrite, RoleReadOnly, RoleSession)
	if (c.Role == RoleSession) != (c.SessionID != "") {
		v.Addf("session_id", "goes with the role %q, and only with it", RoleSession)
	}
	if c.Role == RoleSession && c.AllProjects {
		v.Addf("all_projects", "does not go with the role %q", RoleSession)
	}
	v.Nest("ttl", c.TTL.Validate())
	return v.Err()
}

const tokenPrefix = "cairn:"

// FormatToken returns a token's text, which names its project and its record.
func FormatToken(project, id, secret string) string {
	return tokenPrefix + project + ":" + id + ":" + secret
}

// ParseToken returns the project and the ID in a token's text, or two empty strings.
func ParseToken(text string) (project, id string) {
	parts := strings.Split(text, ":")
	if len(parts) != 4 || !strings.HasPrefix(text, tokenPrefix) || ValidateName(parts[1]) != nil || !IsID(parts[2]) {
		return "", ""
	}
	return parts[1], parts[2]
}

package api

// Caller tells a client what its token allows. The user of hostd's socket is an admin.
type Caller struct {
	Project string `json:"project"`
	Role    Role   `json:"role"`
	// SessionID is set for RoleSession.
	SessionID string `json:"session_id,omitempty"`
}

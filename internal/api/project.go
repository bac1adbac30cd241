package api

// Project is a team's namespace. It exists as soon as anything is made in it.
type Project struct {
	Name string `json:"name"`
	// Quota is the most that Usage may reach. In it, 0 means no limit.
	Quota Resources `json:"quota"`
	Usage Resources `json:"usage"`
	// UnreadableSessions counts the sessions whose records cannot be read. Each is
	// in Usage as one session with no memory.
	UnreadableSessions int `json:"unreadable_sessions,omitempty"`
	// DefaultPolicyID is for clients whose users cannot name a policy. Creating a session does not apply it.
	DefaultPolicyID string `json:"default_policy_id,omitempty"`
}

// Resources counts a project's sessions and their memory. Suspended and idle
// sessions count too, so a quota never keeps one from waking.
type Resources struct {
	Sessions  int   `json:"sessions"`
	MemoryMiB int64 `json:"memory_mib"`
}

// ProjectUpdate sets quotas and the default policy. Lowering a quota below the usage ends no session.
type ProjectUpdate struct {
	MaxSessions  *int   `json:"max_sessions,omitempty"`
	MaxMemoryMiB *int64 `json:"max_memory_mib,omitempty"`
	// DefaultPolicyID is empty for none.
	DefaultPolicyID *string `json:"default_policy_id,omitempty"`
}

// Validate checks the fields that are set.
func (u ProjectUpdate) Validate() error {
	var v Validator
	if deref(u.MaxSessions) < 0 {
		v.Addf("max_sessions", "is negative: use 0 for no limit")
	}
	if deref(u.MaxMemoryMiB) < 0 {
		v.Addf("max_memory_mib", "is negative: use 0 for no limit")
	}
	return v.Err()
}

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
	// StorageError says why Usage lacks the storage of a project that has a quota on it.
	StorageError string `json:"storage_error,omitempty"`
	// DefaultPolicyID is for clients whose users cannot name a policy. Creating a session does not apply it.
	DefaultPolicyID string `json:"default_policy_id,omitempty"`
}

// Resources counts a project's sessions, their memory, and its storage. Suspended and idle
// sessions count too, so a quota never keeps one from waking.
type Resources struct {
	Sessions  int   `json:"sessions"`
	MemoryMiB int64 `json:"memory_mib"`
	// StorageMiB is counted only for a project that has a quota on it, and can exceed that. It is rounded down.
	StorageMiB int64 `json:"storage_mib,omitempty"`
}

// ProjectUpdate sets quotas and the default policy. Lowering a quota below the usage ends no session.
type ProjectUpdate struct {
	MaxSessions   *int   `json:"max_sessions,omitempty"`
	MaxMemoryMiB  *int64 `json:"max_memory_mib,omitempty"`
	MaxStorageMiB *int64 `json:"max_storage_mib,omitempty"`
	// DefaultPolicyID is empty for none.
	DefaultPolicyID *string `json:"default_policy_id,omitempty"`
}

// maxStorageMiB is 1 EiB, which an int64 holds in bytes too.
const maxStorageMiB int64 = 1 << 40

// Validate checks the fields that are set.
func (u ProjectUpdate) Validate() error {
	var v Validator
	if deref(u.MaxSessions) < 0 {
		v.Addf("max_sessions", "is negative: use 0 for no limit")
	}
	if deref(u.MaxMemoryMiB) < 0 {
		v.Addf("max_memory_mib", "is negative: use 0 for no limit")
	}
	if mib := deref(u.MaxStorageMiB); mib < 0 || mib > maxStorageMiB {
		v.Addf("max_storage_mib", "must be from 1 to %d, or 0 for no limit", maxStorageMiB)
	}
	return v.Err()
}

package api

import "time"

// SessionState is what a session is doing.
type SessionState string

// The states of a session. Starting and suspending are passing states.
const (
	SessionStarting   SessionState = "starting"
	SessionRunning    SessionState = "running"
	SessionSuspending SessionState = "suspending"
	SessionSuspended  SessionState = "suspended"
	SessionIdle       SessionState = "idle"
	SessionExpired    SessionState = "expired"
	SessionCrashed    SessionState = "crashed"
	SessionFailed     SessionState = "failed"
)

// Passing reports whether the state will change by itself.
func (s SessionState) Passing() bool { return s == SessionStarting || s == SessionSuspending }

// DesiredState is what a session's owner wants it to be doing.
type DesiredState string

// The desired states.
const (
	DesiredActive    DesiredState = "active"
	DesiredSuspended DesiredState = "suspended"
)

// LedgerMode says whose actions a fork answers for.
type LedgerMode string

// The ledger modes.
const (
	// LedgerShared joins the source's family: of several forks, one acts.
	LedgerShared LedgerMode = "shared"
	// LedgerIndependent starts a new family: each fork really acts.
	LedgerIndependent LedgerMode = "independent"
)

// Health sums up a session in a way that ordinary use does not change.
type Health string

// The values of Health.
const (
	HealthOK      Health = "ok"
	HealthCrashed Health = "crashed"
	HealthExpired Health = "expired"
)

// Limits says when a session pauses and ends.
type Limits struct {
	// IdleTimeout pauses it after that long with no command, connection,
	// outside request or processor work. The next use wakes it.
	IdleTimeout Duration `json:"idle_timeout,omitempty"`
	// TTL expires it that long after its creation.
	TTL Duration `json:"ttl,omitempty"`
	// OnDestroy applies to deletion and to expiry.
	OnDestroy OnDestroy `json:"on_destroy,omitempty"`
}

// Validate checks the limits.
func (l Limits) Validate() error {
	var v Validator
	v.Nest("idle_timeout", l.IdleTimeout.Validate())
	v.Nest("ttl", l.TTL.Validate())
	OneOf(&v, "on_destroy", l.OnDestroy, OnDestroyTrash, OnDestroyPurge)
	return v.Err()
}

// Session is a named environment. A fork is a session with a CheckpointID.
type Session struct {
	Meta
	TemplateID    string            `json:"template_id"`
	CheckpointID  string            `json:"checkpoint_id,omitempty"`
	PolicyID      string            `json:"policy_id,omitempty"`
	LedgerID      string            `json:"ledger_id"`
	LedgerMode    LedgerMode        `json:"ledger_mode,omitempty"`
	FamilyID      string            `json:"family_id"`
	GuestMetadata map[string]string `json:"guest_metadata,omitempty"`
	DesiredState  DesiredState      `json:"desired_state"`
	Limits
	Protection
	// RecoveryPointAt is when its newest recovery point was taken.
	RecoveryPointAt time.Time     `json:"recovery_point_at,omitzero"`
	LastRecovery    *LastRecovery `json:"last_recovery,omitempty"`
	// Deadline is when OnDeadline happens. Unlike the TTL, it is meant to be moved.
	Deadline   time.Time  `json:"deadline,omitzero"`
	OnDeadline OnDeadline `json:"on_deadline,omitempty"`
	// EnvNames lists the variables of its SessionEnv.
	EnvNames []string `json:"env_names,omitempty"`
	// PolicyInherited is true when a fork took its source's policy.
	PolicyInherited bool   `json:"policy_inherited,omitempty"`
	Writes          Writes `json:"writes,omitempty"`
	// Promoted is true if it writes directly because a promotion has sent what it had staged.
	Promoted bool `json:"promoted,omitempty"`
	// FromDisk is true if it was created by booting a disk. A rollback does not change it.
	FromDisk bool `json:"from_disk,omitempty"`

	State  SessionState `json:"state"`
	Health Health       `json:"health"`
	// Durability is set for a live fork. While it is pending, the fork would be lost with its host or the pager.
	Durability Durability `json:"durability,omitempty"`
	// Error is why the session failed or crashed, or why it could not resume.
	Error *Problem `json:"error,omitempty"`
	// Troubles is what is wrong with a session that still has its VM.
	Troubles []Trouble `json:"troubles,omitempty"`
	// Holds lists the lanes on which its writes are being refused. It is worked
	// out for a get or a list, and is not stored.
	Holds []Hold `json:"holds,omitempty"`
	// HostID is the host that runs the session or, at rest, looks after it.
	HostID string `json:"host_id"`
	// ExecutionID is that of the latest execution. Epoch rises at each start, suspend and rollback, and the ledger refuses
	// every earlier one.
	ExecutionID string `json:"execution_id"`
	Epoch       int64  `json:"epoch"`
	// RestoreMillis is the latest warm restoration: from the start of the
	// restore until the workload ran and the gateway was open.
	RestoreMillis int64 `json:"restore_ms,omitempty"`
}

// SessionCreate starts a session from a template, or a fork from a checkpoint.
// Its references are IDs or names.
type SessionCreate struct {
	Naming
	TemplateID   string `json:"template_id,omitempty"`
	CheckpointID string `json:"checkpoint_id,omitempty"`
	// FromDisk boots the checkpoint's or the template's disk, which any host can do, and leaves its memory out.
	FromDisk bool `json:"from_disk,omitempty"`
	// PolicyID is empty for no egress. If it is nil, a fork takes its source's.
	PolicyID *string `json:"policy_id,omitempty"`
	// LedgerID is for a session; a fork stays in its source's ledger.
	LedgerID      string            `json:"ledger_id,omitempty"`
	LedgerMode    LedgerMode        `json:"ledger_mode,omitempty"`
	GuestMetadata map[string]string `json:"guest_metadata,omitempty"`
	DesiredState  DesiredState      `json:"desired_state,omitempty"`
	// Writes is direct by default, but staged for a fork whose source is staged, or was at the checkpoint.
	Writes Writes `json:"writes,omitempty"`
	// HostID is where to start it, if that is not to be left to placement.
	HostID string `json:"host_id,omitempty"`
	Limits
	Protection
	// DeadlineIn sets the deadline that long from now. A fork does not inherit one.
	DeadlineIn Duration   `json:"deadline_in,omitempty"`
	OnDeadline OnDeadline `json:"on_deadline,omitempty"`
	// Env is added to each command's. A fork has it over its checkpoint's.
	Env map[string]string `json:"env,omitempty"`
}

// SessionUpdate changes a session, and returns once the change has been made.
// Asking for DesiredActive also recovers a crashed session from its disk.
type SessionUpdate struct {
	MetaUpdate
	// PolicyID is empty for no egress.
	PolicyID *string `json:"policy_id,omitempty"`
	// InheritPolicy returns a fork to its source's latest policy.
	InheritPolicy bool          `json:"inherit_policy,omitempty"`
	DesiredState  *DesiredState `json:"desired_state,omitempty"`
	// Writes cannot become direct while proposals are pending.
	Writes *Writes `json:"writes,omitempty"`
	// Reboot, with DesiredActive, stops a running VM by force and boots it from
	// its disk. Its memory is lost.
	Reboot bool `json:"reboot,omitempty"`
	// An empty duration removes the limit.
	IdleTimeout *Duration  `json:"idle_timeout,omitempty"`
	TTL         *Duration  `json:"ttl,omitempty"`
	OnDestroy   *OnDestroy `json:"on_destroy,omitempty"`
	// An empty CheckpointEvery stops the recovery points, and removes those that there are.
	CheckpointEvery *Duration `json:"checkpoint_every,omitempty"`
	Recovery        *Recovery `json:"recovery,omitempty"`
	// DeadlineIn moves the deadline to that long from now, be that earlier or later.
	DeadlineIn *Duration   `json:"deadline_in,omitempty"`
	OnDeadline *OnDeadline `json:"on_deadline,omitempty"`
}

// SessionStats says how much of its snapshot a running execution has fetched.
// On Firecracker, forks of one snapshot share their memory reads.
type SessionStats struct {
	ExecutionID     string `json:"execution_id"`
	MemoryBytes     int64  `json:"memory_bytes"`
	MemoryReadBytes int64  `json:"memory_read_bytes"`
	DiskBytes       int64  `json:"disk_bytes"`
	DiskReadBytes   int64  `json:"disk_read_bytes"`
	// Stages is the restore that began the execution, unless hostd has restarted since.
	Stages []Stage `json:"stages,omitempty"`
}

// Stage is the time that one step of an operation took.
type Stage struct {
	Name   string `json:"name"`
	Micros int64  `json:"us"`
}

// RestoreCreate rolls a session back to a checkpoint.
type RestoreCreate struct {
	CheckpointID string `json:"checkpoint_id"`
	// RequestID names this rollback. hostd remembers it for good, and answers
	// a repeat from its record. It defaults to the Idempotency-Key.
	RequestID string `json:"request_id,omitempty"`
	// Waive lifts the holds of the actions not undone, except those in doubt.
	Waive bool `json:"waive,omitempty"`
	// Discard takes no safety checkpoint, for a guest that cannot be captured.
	Discard bool `json:"discard,omitempty"`
	// FromDisk boots the checkpoint's disk, which any host can do, and leaves its memory out.
	FromDisk bool `json:"from_disk,omitempty"`
}

// Restore is a rollback that has happened.
type Restore struct {
	ID           string    `json:"id"`
	RequestID    string    `json:"request_id"`
	SessionID    string    `json:"session_id"`
	CheckpointID string    `json:"checkpoint_id"`
	CreatedAt    time.Time `json:"created_at"`
	FromDisk     bool      `json:"from_disk,omitempty"`
	// SafetyCheckpointID holds the state that was left. It is in the trash.
	SafetyCheckpointID string `json:"safety_checkpoint_id,omitempty"`
	// ActionsNotUndone is what the outside world has had from this family that
	// the restored guest knows nothing of. The list may stop short of the count.
	ActionsNotUndone      []Action `json:"actions_not_undone"`
	ActionsNotUndoneCount int      `json:"actions_not_undone_count"`
}

// Identity is what a guest finds in /run/cairn/identity.json.
type Identity struct {
	SessionID     string            `json:"session_id"`
	ExecutionID   string            `json:"execution_id"`
	Name          string            `json:"name"`
	GuestMetadata map[string]string `json:"guest_metadata"`
}

// Validate checks the request.
func (c SessionCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	fork := c.CheckpointID != ""
	if fork == (c.TemplateID != "") {
		v.Addf("template_id", "give either template_id or checkpoint_id")
	}
	if fork && c.LedgerID != "" {
		v.Addf("ledger_id", "a fork stays in its checkpoint's ledger")
	}
	if !fork && c.LedgerMode != "" {
		v.Addf("ledger_mode", "only a fork has a ledger mode")
	}
	OneOf(&v, "ledger_mode", c.LedgerMode, LedgerShared, LedgerIndependent)
	OneOf(&v, "desired_state", c.DesiredState, DesiredActive, DesiredSuspended)
	OneOf(&v, "writes", c.Writes, WritesDirect, WritesStaged)
	v.labels("guest_metadata", c.GuestMetadata)
	v.Nest("", c.Limits.Validate())
	v.Nest("", c.Protection.Validate())
	v.deadline(c.DeadlineIn, c.OnDeadline)
	v.Nest("", SessionEnv{Env: c.Env}.Validate())
	return v.Err()
}

// Validate checks the fields that are set.
func (u SessionUpdate) Validate() error {
	var v Validator
	v.Nest("", u.MetaUpdate.Validate())
	OneOf(&v, "desired_state", deref(u.DesiredState), DesiredActive, DesiredSuspended)
	OneOf(&v, "writes", deref(u.Writes), WritesDirect, WritesStaged)
	v.Nest("", Limits{deref(u.IdleTimeout), deref(u.TTL), deref(u.OnDestroy)}.Validate())
	v.Nest("", Protection{deref(u.CheckpointEvery), deref(u.Recovery)}.Validate())
	v.deadline(deref(u.DeadlineIn), deref(u.OnDeadline))
	if u.Reboot && deref(u.DesiredState) != DesiredActive {
		v.Addf("reboot", "goes with desired_state %q", DesiredActive)
	}
	if u.InheritPolicy && u.PolicyID != nil {
		v.Addf("inherit_policy", "give policy_id or inherit_policy, not both")
	}
	return v.Err()
}

// Validate checks the request.
func (c RestoreCreate) Validate() error {
	var v Validator
	if c.CheckpointID == "" {
		v.Addf("checkpoint_id", "is required")
	}
	if len(c.RequestID) > 256 {
		v.Addf("request_id", "is longer than 256 bytes")
	}
	return v.Err()
}

package api

import "time"

// TrashRetention is how long a deleted checkpoint can be undeleted.
const TrashRetention = 7 * 24 * time.Hour

// OnDestroy says what is kept of a checkpoint or a session that ends.
type OnDestroy string

// The values of OnDestroy. Empty means the trash.
const (
	OnDestroyTrash OnDestroy = "trash"
	OnDestroyPurge OnDestroy = "purge"
)

// Integrity says whether a checkpoint can be restored.
type Integrity string

// The values of Integrity.
const (
	IntegrityOK           Integrity = "ok"
	IntegrityDeleted      Integrity = "deleted"
	IntegrityMissing      Integrity = "missing"
	IntegrityCorrupt      Integrity = "corrupt"
	IntegrityIncompatible Integrity = "incompatible"
)

// VerifyMode is how hard a check looks.
type VerifyMode string

// The modes of verification.
const (
	// VerifyQuick checks that everything is present, and reads no chunk.
	VerifyQuick VerifyMode = "quick"
	// VerifyFull hashes every byte.
	VerifyFull VerifyMode = "full"
)

// OnDamage says what Terraform does about a checkpoint that is not ok.
type OnDamage string

// The values of OnDamage. Empty means repair.
const (
	OnDamageRepair    OnDamage = "repair"
	OnDamageRecapture OnDamage = "recapture"
)

// Care is how a checkpoint is looked after. hostd itself acts on OnDestroy,
// and remembers the rest so that an import is complete.
type Care struct {
	Verify    VerifyMode `json:"verify,omitempty"`
	OnDamage  OnDamage   `json:"on_damage,omitempty"`
	OnDestroy OnDestroy  `json:"on_destroy,omitempty"`
}

// Validate checks each choice.
func (c Care) Validate() error {
	var v Validator
	OneOf(&v, "verify", c.Verify, VerifyQuick, VerifyFull)
	OneOf(&v, "on_damage", c.OnDamage, OnDamageRepair, OnDamageRecapture)
	OneOf(&v, "on_destroy", c.OnDestroy, OnDestroyTrash, OnDestroyPurge)
	return v.Err()
}

// Checkpoint is a named snapshot of a session.
type Checkpoint struct {
	Meta
	// CapturedFrom is the session's ID. The checkpoint outlives the session.
	CapturedFrom string `json:"captured_from"`
	// ParentID is the checkpoint that the session last took or started from.
	ParentID   string `json:"parent_id,omitempty"`
	TemplateID string `json:"template_id"`
	LedgerID   string `json:"ledger_id"`
	FamilyID   string `json:"family_id"`
	// Unnamed is true when hostd made up the name.
	Unnamed bool `json:"unnamed,omitempty"`
	// Automatic is true for a recovery point. Naming it, protecting it or keeping it warm makes it an ordinary checkpoint.
	Automatic bool `json:"automatic,omitempty"`
	// Triggers is remembered for Terraform, so that an import is complete.
	Triggers           map[string]string `json:"triggers,omitempty"`
	DeletionProtection bool              `json:"deletion_protection"`
	Care
	// Warm is how many VMs the cluster keeps restored and frozen for it, and WarmReady how many wait now.
	Warm      int `json:"warm"`
	WarmReady int `json:"warm_ready"`

	// Durability is set for the capture of a live fork. While it is pending, there is no digest.
	Durability Durability `json:"durability,omitempty"`

	Digest    string `json:"digest"`
	VMM       string `json:"vmm"`
	MemoryMiB int    `json:"memory_mib"`
	DiskMiB   int    `json:"disk_mib"`
	// DiskOnly is true for a checkpoint of a crashed session, which boots afresh.
	DiskOnly bool `json:"disk_only,omitempty"`
	// ChangedBytes is what differed from the parent, and StoredBytes what that
	// added to the store.
	ChangedBytes int64 `json:"changed_bytes"`
	StoredBytes  int64 `json:"stored_bytes"`
	// PauseMillis is how long the workload was frozen.
	PauseMillis int64 `json:"pause_ms"`
}

// CheckpointCreate captures a session. The answer comes once the checkpoint is
// whole; a request that is abandoned before then leaves none.
type CheckpointCreate struct {
	Naming
	// SessionID is an ID or a name.
	SessionID          string            `json:"session_id"`
	Triggers           map[string]string `json:"triggers,omitempty"`
	DeletionProtection bool              `json:"deletion_protection,omitempty"`
	Care
	Warm int `json:"warm,omitempty"`
	// Keep, if set, purges all but that many of the session's unnamed checkpoints.
	Keep int `json:"keep,omitempty"`
}

// CheckpointUpdate changes what is known about a checkpoint, never its content.
type CheckpointUpdate struct {
	MetaUpdate
	DeletionProtection *bool       `json:"deletion_protection,omitempty"`
	Verify             *VerifyMode `json:"verify,omitempty"`
	OnDamage           *OnDamage   `json:"on_damage,omitempty"`
	OnDestroy          *OnDestroy  `json:"on_destroy,omitempty"`
	Warm               *int        `json:"warm,omitempty"`
}

// Validate checks the fields that are set.
func (u CheckpointUpdate) Validate() error {
	var v Validator
	v.Nest("", u.MetaUpdate.Validate())
	v.Nest("", Care{deref(u.Verify), deref(u.OnDamage), deref(u.OnDestroy)}.Validate())
	v.warm(deref(u.Warm))
	return v.Err()
}

// Drift is how far the world has moved on since a checkpoint.
type Drift struct {
	CheckpointID string `json:"checkpoint_id"`
	// ActionsSince counts the actions that a guest restored from it would not know of.
	ActionsSince int `json:"actions_since"`
	// SourceChangedBytes is how much of its source's memory and disk differs
	// from it or has been written to. It is nil if the source is gone.
	SourceChangedBytes *int64 `json:"source_changed_bytes,omitempty"`
}

// Verification is the result of checking a checkpoint.
type Verification struct {
	CheckpointID string     `json:"checkpoint_id"`
	Mode         VerifyMode `json:"mode"`
	Integrity    Integrity  `json:"integrity"`
	// Cause explains any integrity but ok.
	Cause string `json:"cause,omitempty"`
	// ScrubbedAt is when the background scrub last hashed its data, if it has.
	ScrubbedAt time.Time `json:"scrubbed_at,omitzero"`
}

// Validate checks the request.
func (c CheckpointCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	if c.SessionID == "" {
		v.Addf("session_id", "is required")
	}
	v.Nest("", c.Care.Validate())
	v.warm(c.Warm)
	if c.Keep < 0 {
		v.Addf("keep", "%d is negative", c.Keep)
	}
	return v.Err()
}

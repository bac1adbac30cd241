package catalog

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Checkpoint is the record of a checkpoint.
type Checkpoint struct {
	Meta
	Stored
	CapturedFrom       string            `json:"captured_from"`
	ParentID           string            `json:"parent_id,omitempty"`
	TemplateID         string            `json:"template_id"`
	LedgerID           string            `json:"ledger_id"`
	FamilyID           string            `json:"family_id"`
	Unnamed            bool              `json:"unnamed,omitempty"`
	Triggers           map[string]string `json:"triggers,omitempty"`
	DeletionProtection bool              `json:"deletion_protection"`
	Care
	Pooling

	Digest       string `json:"digest"`
	VMM          string `json:"vmm"`
	MemoryMiB    int    `json:"memory_mib"`
	DiskMiB      int    `json:"disk_mib"`
	DiskOnly     bool   `json:"disk_only,omitempty"`
	ChangedBytes int64  `json:"changed_bytes"`
	StoredBytes  int64  `json:"stored_bytes"`
	PauseMillis  int64  `json:"pause_ms"`

	Snapshot snapshot.Snapshot `json:"snapshot"`
	Marks    Marks             `json:"marks,omitempty"`
	// Epoch is its source's at the time.
	Epoch int64 `json:"epoch"`
	// Environment is its source's, for forks to inherit.
	Environment
}

// Care is how a checkpoint is looked after.
type Care struct {
	Verify    api.VerifyMode `json:"verify,omitempty"`
	OnDamage  api.OnDamage   `json:"on_damage,omitempty"`
	OnDestroy api.OnDestroy  `json:"on_destroy,omitempty"`
}

// View returns what the API shows of the checkpoint.
func (c *Checkpoint) View() api.Checkpoint {
	return api.Checkpoint{
		Meta: c.view(), CapturedFrom: c.CapturedFrom, ParentID: c.ParentID, TemplateID: c.TemplateID, LedgerID: c.LedgerID, FamilyID: c.FamilyID,
		Unnamed: c.Unnamed, Triggers: c.Triggers, DeletionProtection: c.DeletionProtection, Care: api.Care(c.Care),
		Digest: c.Digest, VMM: c.VMM, MemoryMiB: c.MemoryMiB, DiskMiB: c.DiskMiB, DiskOnly: c.DiskOnly,
		ChangedBytes: c.ChangedBytes, StoredBytes: c.StoredBytes, PauseMillis: c.PauseMillis,
		Warm: c.Warm, WarmReady: c.WarmReady,
	}
}

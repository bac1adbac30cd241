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
	Automatic          bool              `json:"automatic,omitempty"`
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
	// Durability is set for the capture of a live fork. Unless it is durable,
	// the images of Snapshot are only what the capture lies over.
	Durability api.Durability `json:"durability,omitempty"`
	// Storing is set until each of those forks has been told the outcome.
	Storing *Storing `json:"storing,omitempty"`
}

// Storing is a host's work on the capture of a live fork.
type Storing struct {
	HostID string `json:"host_id"`
	// Over is the checkpoint, itself still being stored, that the captured session was forked from.
	Over string `json:"over,omitempty"`
	// Base takes the place of Over once that is stored. This capture's forks page from it until they are told the outcome.
	Base snapshot.Images `json:"base,omitzero"`
	// Failures counts the tries that have failed, and Cause is the latest's.
	Failures int    `json:"failures,omitempty"`
	Cause    string `json:"cause,omitempty"`
}

func (c *Checkpoint) base() *snapshot.Snapshot {
	if c.Storing == nil {
		return nil
	}
	return &snapshot.Snapshot{Images: c.Storing.Base}
}

// InStore reports whether Snapshot is the checkpoint's own.
func (c *Checkpoint) InStore() bool {
	return c.Durability == "" || c.Durability == api.DurabilityDurable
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
		Unnamed: c.Unnamed, Automatic: c.Automatic, Triggers: c.Triggers, DeletionProtection: c.DeletionProtection, Care: api.Care(c.Care),
		Digest: c.Digest, VMM: c.VMM, MemoryMiB: c.MemoryMiB, DiskMiB: c.DiskMiB, DiskOnly: c.DiskOnly,
		ChangedBytes: c.ChangedBytes, StoredBytes: c.StoredBytes, PauseMillis: c.PauseMillis,
		Warm: c.Warm, WarmReady: c.WarmReady, Durability: c.Durability,
	}
}

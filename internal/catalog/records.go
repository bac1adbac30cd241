package catalog

import (
	"encoding/json"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

type kind struct{ name, idPrefix string }

var (
	kindTemplate   = kind{"template", "tpl"}
	kindSession    = kind{"session", "ses"}
	kindCheckpoint = kind{"checkpoint", "ckp"}
	kindPolicy     = kind{"policy", "pol"}
	kindSecret     = kind{"secret", "sec"}
	kindLedger     = kind{"ledger", "led"}
	kindToken      = kind{"token", "tok"}
	kindDrill      = kind{"drill", "drl"}
)

// use is a reference that keeps its target from being deleted.
type use struct {
	kind kind
	id   string
}

// Stored is what etcd knows about a record.
type Stored struct {
	// ModRevision is the revision at which the record last changed.
	ModRevision int64 `json:"-"`
}

func (s *Stored) stored() *Stored { return s }
func (*Stored) uses() []use       { return nil }

// Marks says which of its family's actions a guest knows about. Only the
// ledger reads it. Nil is a guest that knows of none.
type Marks = json.RawMessage

// Snapshot is immutable memory, disk and device state, and what a host needs
// to run it. It refers to no template, so it outlives its own.
type Snapshot struct {
	vmm.Images
	VCPUs int `json:"vcpus"`

	Platform vmm.Platform `json:"platform"`
	// CA is the SHA-256 of the gateway certificate that the guest trusts.
	CA       string   `json:"ca"`
	Workload Workload `json:"workload"`
	// WorkingSet holds a vmm.WorkingSet, from Encode. It is the parent's until a
	// restore of this snapshot has shown its own.
	WorkingSet      store.Image `json:"working_set,omitzero"`
	WorkingSetIsOwn bool        `json:"working_set_is_own,omitempty"`
}

// Workload is the part of a template that is needed after its build.
type Workload struct {
	// User and Dir are the image's. Env is the image's with the template's over it.
	User      string            `json:"user,omitempty"`
	Dir       string            `json:"dir,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Start     []string          `json:"start,omitempty"`
	OnRestore []string          `json:"on_restore,omitempty"`
}

// Package snapshot says what a snapshot is, and whether a host can run it. It does no I/O.
//
// Its types are stored in the catalog's records, so their JSON must not change.
package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Snapshot is immutable memory, disk and device state, and what a host needs
// to run it. It refers to no template, so it outlives its own.
type Snapshot struct {
	Images
	VCPUs int `json:"vcpus"`

	Platform Platform `json:"platform"`
	// CA is the SHA-256 of the gateway certificate that the guest trusts.
	CA       string   `json:"ca"`
	Workload Workload `json:"workload"`
	// WorkingSet holds what a restore reads first. It is the parent's until a
	// restore of this snapshot has shown its own.
	WorkingSet      store.Image `json:"working_set,omitzero"`
	WorkingSetIsOwn bool        `json:"working_set_is_own,omitempty"`
	// AwaitReady has a boot wait for the workload's ready check.
	AwaitReady bool `json:"await_ready,omitempty"`
}

// Workload is the part of a template that is needed after its build.
type Workload struct {
	// User and Dir are the image's. Env is the image's with the template's over it.
	User      string            `json:"user,omitempty"`
	Dir       string            `json:"dir,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Start     []string          `json:"start,omitempty"`
	OnRestore []string          `json:"on_restore,omitempty"`
	// Ready is set when a session starts from the template. 0.1.0 did not keep it.
	Ready *Ready `json:"ready,omitempty"`
}

// Ready is a template's ready check.
type Ready struct {
	Command []string     `json:"command,omitempty"`
	Port    int          `json:"port,omitempty"`
	Path    string       `json:"path,omitempty"`
	Timeout api.Duration `json:"timeout,omitempty"`
}

// Images is a whole machine at rest. With no State, only the disk has content.
type Images struct {
	Memory store.Image `json:"memory"`
	Disk   store.Image `json:"disk"`
	State  store.Image `json:"state,omitzero"`
}

// Live reports whether the images hold a running kernel. If not, they must be booted.
func (i Images) Live() bool { return i.State.Size > 0 }

// MemoryMiB is the size of the guest's memory.
func (i Images) MemoryMiB() int64 { return i.Memory.Size >> 20 }

// Digest identifies the images' content.
func (i Images) Digest() string {
	parts := i.Memory.Digest() + " " + i.Disk.Digest() + " " + i.State.Digest()
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(parts)))
}

// Captured is a snapshot that has reached the store, and what it cost.
type Captured struct {
	Snapshot Snapshot
	// Marks say which of the ledger's actions the guest knew of at that instant.
	Marks                     json.RawMessage
	ChangedBytes, StoredBytes int64
	// Pause is how long the workload was frozen.
	Pause time.Duration
}

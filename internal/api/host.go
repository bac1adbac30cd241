package api

import "time"

// Host is a machine that runs hostd.
type Host struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	VMM        string `json:"vmm"`
	VMMVersion string `json:"vmm_version"`
	Emulated   bool   `json:"emulated"`
	// CPU, with the VMM and its version, decides which snapshots it can run.
	CPU       string    `json:"cpu"`
	CPUs      int       `json:"cpus"`
	MemoryMiB int64     `json:"memory_mib"`
	StartedAt time.Time `json:"started_at"`

	// KeptVersions is the other versions of the VMM, which it has for their own snapshots.
	KeptVersions []string `json:"kept_vmm_versions,omitempty"`
	// CPUFeatures and Kernel are empty under emulation, and for a host of 0.1.0.
	CPUFeatures string `json:"cpu_features,omitempty"`
	Kernel      string `json:"kernel,omitempty"`
	// CPUTemplate names its --cpu-template. The next three are set only with one.
	CPUTemplate string `json:"cpu_template,omitempty"`
	GuestCPU    string `json:"guest_cpu,omitempty"`
	TSCKHz      int    `json:"tsc_khz,omitempty"`
	ScalesTSC   bool   `json:"scales_tsc,omitempty"`

	State HostState `json:"state"`
	// Up is true while its hostd keeps in touch with etcd.
	Up bool `json:"up"`
	// PeerAddress is where the cluster's other hosts reach it.
	PeerAddress string `json:"peer_address,omitempty"`
}

// HostState is what an operator has said of a host.
type HostState string

// The states of a host. Only an active one starts VMs.
const (
	HostActive  HostState = "active"
	HostDrained HostState = "drained"
	HostDead    HostState = "dead"
)

// Evacuation is what became of a host's sessions when it was drained or declared dead.
type Evacuation struct {
	Host     Host   `json:"host"`
	Sessions []Move `json:"sessions"`
}

// Move is one session of an Evacuation. With an Error, it is still where it was.
type Move struct {
	Project   string       `json:"project"`
	SessionID string       `json:"session_id"`
	Name      string       `json:"name"`
	State     SessionState `json:"state"`
	HostID    string       `json:"host_id"`
	Error     *Problem     `json:"error,omitempty"`
}

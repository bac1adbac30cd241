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
}

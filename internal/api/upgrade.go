package api

import (
	"fmt"
	"regexp"
)

// MaxListed is the most objects that an UpgradeReport names in one group.
const MaxListed = 1_000_000

// UpgradeCheck describes a change to the host that is asked. What it leaves out stays as it is, so an empty one asks what is stranded now.
type UpgradeCheck struct {
	// VMM and VMMVersion are what will boot guests. A host keeps the Firecracker that this replaces.
	VMM        string `json:"vmm,omitempty"`
	VMMVersion string `json:"vmm_version,omitempty"`
	// Keep and Drop are versions of Firecracker.
	Keep []string `json:"keep,omitempty"`
	Drop []string `json:"drop,omitempty"`
	// CPU is set if the CPU template changes.
	CPU *UpgradeCPU `json:"cpu,omitempty"`
	// Kernel is the series of the host's Linux, as in "6.12".
	Kernel string `json:"kernel,omitempty"`
	// AllHosts makes the same change to every host.
	AllHosts bool `json:"all_hosts,omitempty"`
	// WithoutHosts names the hosts that will be gone.
	WithoutHosts []string `json:"without_hosts,omitempty"`
	// List is how many objects to name in each group. All are counted.
	List int `json:"list,omitempty"`
}

// UpgradeCPU has the fields of Host that a CPU template sets. They are empty for none.
type UpgradeCPU struct {
	Template  string `json:"cpu_template,omitempty"`
	Registers string `json:"guest_cpu,omitempty"`
	TSCKHz    int    `json:"tsc_khz,omitempty"`
	ScalesTSC bool   `json:"scales_tsc,omitempty"`
}

// Validate checks the request.
func (c UpgradeCheck) Validate() error {
	var v Validator
	if (c.VMM == "") != (c.VMMVersion == "") {
		v.Addf("vmm_version", "goes together with vmm")
	}
	if c.Kernel != "" && !kernelSeries.MatchString(c.Kernel) {
		v.Addf("kernel", "is not a version of Linux, such as 6.12")
	}
	if c.List < 0 || c.List > MaxListed {
		v.Addf("list", "must be from 0 to %d", MaxListed)
	}
	return v.Err()
}

var kernelSeries = regexp.MustCompile(`^\d+\.\d+([.-]\S*)?$`)

// UpgradeReport is what no host could restore after an UpgradeCheck's change, in all projects.
type UpgradeReport struct {
	// Hosts is those that would be left, as they would be.
	Hosts    []Host     `json:"hosts"`
	Stranded []Stranded `json:"stranded"`
	// Versions is each VMM that took a snapshot, or that a host has now.
	Versions []VersionUse `json:"versions"`
	// Unreadable counts the records that could not be checked.
	Unreadable int `json:"unreadable"`
}

// Holders counts the objects that have a snapshot, or will when they are next captured.
type Holders struct {
	Checkpoints int `json:"checkpoints"`
	Templates   int `json:"templates"`
	Sessions    int `json:"sessions"`
}

func (h Holders) String() string {
	return fmt.Sprintf("checkpoints: %d, templates: %d, sessions: %d", h.Checkpoints, h.Templates, h.Sessions)
}

// VersionUse is what needs one version of a VMM.
type VersionUse struct {
	VMM        string  `json:"vmm"`
	VMMVersion string  `json:"vmm_version"`
	NeededBy   Holders `json:"needed_by"`
}

// Stranded is the objects of one platform that no host could restore, for one reason.
type Stranded struct {
	VMM         string `json:"vmm"`
	VMMVersion  string `json:"vmm_version"`
	CPU         string `json:"cpu"`
	CPUTemplate string `json:"cpu_template,omitempty"`
	// Already is true if no host can restore them now either.
	Already bool             `json:"already"`
	Reason  string           `json:"reason"`
	Fix     string           `json:"fix"`
	Count   Holders          `json:"count"`
	Objects []StrandedObject `json:"objects"`
}

// StrandedObject is a checkpoint, a template or a session.
type StrandedObject struct {
	Kind    string `json:"kind"`
	Project string `json:"project"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	// State is a session's, or "trash" for a checkpoint that is there.
	State string `json:"state,omitempty"`
}

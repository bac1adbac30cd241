package snapshot

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Platform is what decides whether a snapshot can run on a host.
type Platform struct {
	VMM     string `json:"vmm"`
	Version string `json:"version"`
	CPU     string `json:"cpu"`
	// Features is the processor's optional instructions, separated by spaces, and Kernel
	// the series of the host's kernel, as in "6.1". Both are empty under emulation, where
	// a guest meets neither, and in snapshots from before they were recorded.
	Features string `json:"features,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
}

// Host is what a host offers a snapshot.
type Host struct {
	Platform Platform
	// Reads reports whether the host's VMM loads what a version of it has saved.
	Reads       func(version string) bool
	MemoryBytes int64
	// CA is the SHA-256 of its gateway's certificate.
	CA string
}

// CanRun names any mismatch between a snapshot and this host. what names the snapshot.
func (h Host) CanRun(what string, s Snapshot) error {
	if s.Memory.Size > h.MemoryBytes {
		return api.Errorf(api.CodeNoCapacity, "%s needs %d MiB of memory, and this host has %d MiB in all: lower memory_mib, or use a larger host",
			what, s.MemoryMiB(), h.MemoryBytes>>20)
	}
	if !s.Live() {
		return nil
	}
	if err := h.Mismatch(s.Platform); err != nil {
		return api.Errorf(api.CodeIncompatible, "%s %v", what, err)
	}
	if s.CA != h.CA {
		return api.Errorf(api.CodeIncompatible, "%s trusts the CA of another cluster: restore it there", what)
	}
	return nil
}

// Mismatch says why a snapshot taken on a platform cannot run on this host, in
// words that follow the snapshot's name. It returns nil if it can.
func (h Host) Mismatch(taken Platform) error {
	own := h.Platform
	// A guest keeps the features that it booted with, so a host may have more.
	lacking := slices.DeleteFunc(strings.Fields(taken.Features), func(feature string) bool {
		return slices.Contains(strings.Fields(own.Features), feature)
	})
	switch {
	case taken.VMM != own.VMM || !h.Reads(taken.Version):
		return fmt.Errorf("was taken by %s %s, and this host runs %s %s: restore it on a host with %[1]s %[2]s",
			taken.VMM, taken.Version, own.VMM, own.Version)
	case taken.CPU != own.CPU:
		return fmt.Errorf("was taken on the CPU %q, and this host has %q: restore it on a host with the same CPU", taken.CPU, own.CPU)
	case len(lacking) > 0:
		return fmt.Errorf("was taken on a CPU with %s, which this host's lacks: restore it on a host with the same CPU", strings.Join(lacking, ", "))
	case taken.Kernel != "" && !AtLeast(own.Kernel, taken.Kernel):
		return fmt.Errorf("was taken on a host with Linux %s, and this host has %s, whose KVM may not load it: restore it on a host with Linux %[1]s or later",
			taken.Kernel, own.Kernel)
	}
	return nil
}

// AtLeast reports whether a VMM's version is a release's, or a later one's.
func AtLeast(version, release string) bool {
	return slices.Compare(numbers(version), numbers(release)) >= 0
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // one with a suffix, as in "0-dev", counts as 0
		parts = append(parts, number)
	}
	return parts
}

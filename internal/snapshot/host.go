package snapshot

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Platform is what decides whether a snapshot can run on a host. A snapshot's is that
// of the host which captured it, with the VMM that ran it and the GuestCPU that it booted with.
type Platform struct {
	VMM     string `json:"vmm"`
	Version string `json:"version"`
	CPU     string `json:"cpu"`
	// Features is the processor's optional instructions, separated by spaces, and Kernel
	// the series of the host's kernel, as in "6.1". Both are empty under emulation, where
	// a guest meets neither, and in snapshots from before they were recorded.
	Features string `json:"features,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
	// Guest adds to the hosts that CPU and Features allow. A snapshot gets it from WithGuest.
	Guest GuestCPU `json:"guest_cpu,omitzero"`
}

// Host is what a host offers a snapshot.
type Host struct {
	// Platform is what a guest that boots there gets.
	Platform Platform
	// Kept is the other versions of the VMM that it restores with.
	Kept        []string
	MemoryBytes int64
	// CA is the SHA-256 of its gateway's certificate.
	CA string
}

// HostOf returns what a host has advertised. It has no CA.
func HostOf(h api.Host) Host {
	return Host{Kept: h.KeptVersions, MemoryBytes: h.MemoryMiB << 20, Platform: Platform{
		VMM: h.VMM, Version: h.VMMVersion, CPU: h.CPU, Features: h.CPUFeatures, Kernel: h.Kernel,
		Guest: GuestCPU{Template: h.CPUTemplate, Registers: h.GuestCPU, TSCKHz: h.TSCKHz, ScalesTSC: h.ScalesTSC},
	}}
}

// Advertise writes into a host's record which snapshots it can run.
func (h Host) Advertise(in *api.Host) {
	p := h.Platform
	in.VMM, in.VMMVersion, in.KeptVersions, in.CPU, in.CPUFeatures, in.Kernel = p.VMM, p.Version, h.Kept, p.CPU, p.Features, p.Kernel
	in.CPUTemplate, in.GuestCPU, in.TSCKHz, in.ScalesTSC = p.Guest.Template, p.Guest.Registers, p.Guest.TSCKHz, p.Guest.ScalesTSC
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
	if m := h.Mismatch(s.Platform); m != nil {
		return api.Errorf(api.CodeIncompatible, "%s %s: %s. %s", what, m.Cause, m.Fix, FromDisk)
	}
	if s.CA != h.CA {
		return api.Errorf(api.CodeIncompatible, "%s trusts the CA of another cluster: restore it there. %s", what, FromDisk)
	}
	return nil
}

// FromDisk is the way out of every Mismatch.
const FromDisk = "The files, without the memory, open on any host with --from-disk: give it to `cairn fork` or `cairn restore` for a checkpoint, " +
	"to `cairn fork --from-session` for a session, or to `cairn session create` for a template"

// A Mismatch is why a snapshot cannot run on a host.
type Mismatch struct {
	// Cause follows the snapshot's name.
	Cause, Fix string
}

func mismatch(fix, cause string, args ...any) *Mismatch {
	return &Mismatch{fmt.Sprintf(cause, args...), fix}
}

// Mismatch returns nil if a snapshot that was taken on a platform can run on this host.
func (h Host) Mismatch(taken Platform) *Mismatch {
	own := h.Platform
	if taken.VMM != own.VMM || !h.Reads(taken.Version) {
		fix := fmt.Sprintf("restore it on a host with %s %s", taken.VMM, taken.Version)
		if taken.VMM == own.VMM && own.VMM != qemu {
			fix += ", which hostd's --keep-firecracker gives to one"
		}
		return mismatch(fix, "was taken by %s %s, and this host runs %s %s",
			taken.VMM, taken.Version, own.VMM, strings.Join(append([]string{own.Version}, h.Kept...), ", "))
	}
	if m := own.cpuMismatch(taken); m != nil {
		return m
	}
	if taken.Kernel != "" && own.Kernel != "" && !AtLeast(own.Kernel, taken.Kernel) {
		return mismatch("restore it on a host with Linux "+taken.Kernel+" or later",
			"was taken on a host with Linux %s, and this host has %s, whose KVM may not load it", taken.Kernel, own.Kernel)
	}
	return nil
}

const qemu = "qemu"

// Reads reports whether the host loads what a version of its VMM has saved. Even a patch can
// change Firecracker's format. QEMU's microvm keeps its own within a release series, and no further.
func (h Host) Reads(version string) bool {
	own := h.Platform.Version
	if h.Platform.VMM == qemu {
		return strings.HasPrefix(version, own[:strings.LastIndex(own, ".")+1])
	}
	return version == own || slices.Contains(h.Kept, version)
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

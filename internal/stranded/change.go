package stranded

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/firecracker"
)

// changed returns a host as it will be. asked is true for the one that the check was made on.
func changed(host api.Host, c api.UpgradeCheck, asked bool) api.Host {
	h := snapshot.HostOf(host)
	p := &h.Platform
	// A host that advertises no features is of 0.1.0, and has made no copy.
	if p.VMM == firecracker.Name && p.Features != "" {
		h.Kept = append(slices.Clone(h.Kept), p.Version)
	}
	p.VMM, p.Version, p.Kernel = cmp.Or(c.VMM, p.VMM), cmp.Or(c.VMMVersion, p.Version), cmp.Or(c.Kernel, p.Kernel)
	h.Kept = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.Kept, c.Keep)))), func(version string) bool {
		return p.VMM != firecracker.Name || version == p.Version || slices.Contains(c.Drop, version)
	})
	switch {
	case c.CPU == nil:
	case asked:
		p.Guest = snapshot.GuestCPU(*c.CPU)
	case c.CPU.Template != p.Guest.Template:
		// Only that host can tell what its guests would see, so nothing is counted on.
		p.Guest = snapshot.GuestCPU{Template: c.CPU.Template}
	}
	h.Advertise(&host)
	host.Emulated = p.VMM != firecracker.Name
	return host
}

// A need is all that decides whether a host can run a snapshot.
type need struct {
	platform  snapshot.Platform
	memoryMiB int64
	live      bool
}

func (n need) mismatch(host api.Host) *snapshot.Mismatch {
	if n.memoryMiB > host.MemoryMiB {
		return &snapshot.Mismatch{Cause: fmt.Sprintf("needs %d MiB of memory, and this host has %d MiB", n.memoryMiB, host.MemoryMiB), Fix: "add a larger host"}
	}
	if !n.live {
		return nil
	}
	return snapshot.HostOf(host).Mismatch(n.platform)
}

// A verdict is why no host could run a snapshot. It is zero if one could.
type verdict struct {
	reason, fix string
	already     bool
}

// judge gives the reason of a host that can run the snapshot now, or if there is none, of the first that will be left.
func (n need) judge(before, after []api.Host) verdict {
	fits := func(host api.Host) bool { return n.mismatch(host) == nil }
	if slices.ContainsFunc(after, fits) {
		return verdict{}
	}
	able, witness := slices.IndexFunc(before, fits), 0
	if able >= 0 {
		witness = slices.IndexFunc(after, func(host api.Host) bool { return host.ID == before[able].ID })
	}
	switch {
	case witness < 0:
		return verdict{fmt.Sprintf("each needs a host like %q, and none would be left", before[able].Name), "keep that host, or add one like it first", false}
	case len(after) == 0:
		return verdict{"no host would be left", "add a host", true}
	}
	m := n.mismatch(after[witness])
	return verdict{fmt.Sprintf("on host %q, each %s", after[witness].Name, m.Cause), m.Fix, able < 0}
}

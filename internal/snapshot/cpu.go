package snapshot

import (
	"slices"
	"strings"
)

// GuestCPU is the processor that a guest booted with under a CPU template, and is zero with
// none. A restore takes CPUID from the snapshot, whatever template the host has.
type GuestCPU struct {
	// Template is a static template's name, or a digest of what a custom one does.
	Template string `json:"template"`
	// Registers is the text of the Registers that the guest sees.
	Registers string `json:"registers"`
	// TSCKHz is the rate of its time-stamp counter. ScalesTSC is true if the host can give a guest another.
	TSCKHz    int  `json:"tsc_khz"`
	ScalesTSC bool `json:"scales_tsc,omitempty"`
}

const underTemplate = " under the CPU template "

// WithGuest returns the platform of a snapshot that p's host takes of a guest. Its CPU names
// the template, so that a host of 0.1.0, which compares nothing else, refuses it.
func (p Platform) WithGuest(guest GuestCPU) Platform {
	p.CPU, p.Guest = p.model(), guest
	if guest.Template != "" {
		p.CPU += underTemplate + guest.Template
	}
	return p
}

func (p Platform) model() string {
	model, _, _ := strings.Cut(p.CPU, underTemplate)
	return model
}

// tscTolerance is how many parts in a million Firecracker lets two rates differ by before it scales one.
const tscTolerance = 250

// cpuMismatch accepts a processor like the one that ran the snapshot, or else one that looks the same to its guest.
func (p Platform) cpuMismatch(taken Platform) *Mismatch {
	const fix = "restore it on a host with the same CPU"
	// A guest keeps the features that it booted with, so a host may have more.
	lacking := slices.DeleteFunc(strings.Fields(taken.Features), func(feature string) bool {
		return slices.Contains(strings.Fields(p.Features), feature)
	})
	switch {
	case p.Features == "" && taken.CPU == p.CPU: // this is all that a host of 0.1.0 advertises, or checks
		return nil
	case p.Features != "" && taken.model() == p.CPU && len(lacking) == 0:
		return nil
	case taken.Guest.Template != "" && vendor(taken.CPU) == vendor(p.CPU):
		return p.Guest.mismatch(taken.Guest, "restore it on a host with the CPU "+taken.model())
	case taken.model() != p.CPU:
		return mismatch(fix, "was taken on the CPU %q, and this host has %q", taken.model(), p.CPU)
	}
	return mismatch(fix, "was taken on a CPU with %s, which this host's lacks", strings.Join(lacking, ", "))
}

// mismatch needs the same template, which is the operator's word that what it claims of
// a processor is true here. That is not enough: a template passes on each bit that it does not name.
func (g GuestCPU) mismatch(taken GuestCPU, fix string) *Mismatch {
	if taken.Template != g.Template {
		return mismatch(fix+", or with that --cpu-template", "was taken under the CPU template %s, which this host does not use", taken.Template)
	}
	if lacking := ParseRegisters(g.Registers).Lacks(ParseRegisters(taken.Registers)); len(lacking) > 0 {
		return mismatch(fix, "has a guest that sees %s, which this host's CPU lacks and the CPU template %s does not hide", strings.Join(lacking, ", "), taken.Template)
	}
	if apart := max(g.TSCKHz-taken.TSCKHz, taken.TSCKHz-g.TSCKHz); !g.ScalesTSC && apart > taken.TSCKHz*tscTolerance/1e6 {
		return mismatch(fix, "has a time-stamp counter of %d kHz, and this host's CPU cannot scale its own from %d kHz", taken.TSCKHz, g.TSCKHz)
	}
	return nil
}

func vendor(cpu string) string {
	name, _, _ := strings.Cut(cpu, " ")
	return name
}

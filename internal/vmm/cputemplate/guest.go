package cputemplate

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

const (
	msrPrefix = "msr."
	// archCapabilities lists the flaws that an Intel processor is free of. A guest leaves out its defences against those.
	archCapabilities = msrPrefix + "10a"
	// flawBits are the two of its bits, RSBA and RRSBA, that admit to a flaw instead.
	flawBits = 1<<2 | 1<<19
)

// featureRegisters has the CPUID registers in which each bit is a feature. The value is the
// bits that say nothing of the host, as Firecracker overwrites them or KVM mirrors the guest's own state.
var featureRegisters = map[string]uint64{
	"1.0.ecx": 1<<15 | 1<<24 | 1<<27 | 1<<31, "1.0.edx": 1 << 28, "6.0.eax": 1 << 1,
	"7.0.ebx": 1<<6 | 1<<13, "7.0.ecx": 1<<4 | 1<<5, "7.0.edx": 0,
	"7.1.eax": 0, "7.1.ebx": 0, "7.1.ecx": 0, "7.1.edx": 0, "7.2.edx": 0,
	"d.0.eax": 0, "d.0.edx": 0, "d.1.eax": 0, "d.1.ecx": 0, "d.1.edx": 0,
	"40000001.0.eax": 0, "80000001.0.ecx": 1 << 22, "80000001.0.edx": 0,
	"80000007.0.edx": 0, "80000008.0.ebx": 0, "80000021.0.eax": 0,
}

// A processor is what KVM can give a guest.
type processor struct {
	// registers has all of CPUID, and those of the MSRs that were asked for which can be read.
	registers snapshot.Registers
	has       map[uint32]bool
	tscKHz    int
}

// capTSCControl is KVM_CAP_TSC_CONTROL.
const capTSCControl = 60

// Guest returns the processor that a guest would see on this host. It fails if the host cannot take t.
func (t Template) Guest() (snapshot.GuestCPU, error) {
	if t == "" {
		return snapshot.GuestCPU{}, nil
	}
	return t.guestOn(askKVM)
}

func (t Template) guestOn(describe func(msrs []string, capabilities []uint32) (processor, error)) (snapshot.GuestCPU, error) {
	c := custom{changes: static[t].changes}
	if !t.Static() {
		var err error
		if c, err = parse([]byte(t)); err != nil {
			return snapshot.GuestCPU{}, err
		}
	}
	msrs := []string{archCapabilities}
	for name := range c.changes {
		if strings.HasPrefix(name, msrPrefix) {
			msrs = append(msrs, name)
		}
	}
	p, err := describe(msrs, append(slices.Collect(maps.Keys(c.capabilities)), capTSCControl))
	if err != nil {
		return snapshot.GuestCPU{}, fmt.Errorf("ask KVM about the CPU, for --cpu-template (%w): run `hostd doctor` as root", err)
	}
	if why := t.refusal(c, p); why != "" {
		return snapshot.GuestCPU{}, fmt.Errorf("this host cannot take the CPU template %s, which %s: give --cpu-template one that suits its CPU", t.Name(), why)
	}
	return snapshot.GuestCPU{Template: t.Name(), Registers: p.features(c.changes).String(), TSCKHz: p.tscKHz, ScalesTSC: p.has[capTSCControl]}, nil
}

// refusal makes the checks that Firecracker would at each boot, and one that it does not: that no instruction is promised falsely.
func (t Template) refusal(c custom, p processor) string {
	if t.Static() {
		var names []string
		for _, m := range static[t].models {
			if m.vendor == p.vendor() && m.signature == p.registers["1.0.eax"]&signatureBits {
				return ""
			}
			names = append(names, m.name)
		}
		return "is only for " + strings.Join(names, " or ")
	}
	for leaf := range api.Sorted(c.flags) {
		if _, ok := p.registers[leaf+".eax"]; !ok {
			return "changes the CPUID leaf " + leaf + " that KVM lacks here"
		}
	}
	for name := range api.Sorted(c.changes) {
		if _, ok := p.registers[name]; !ok {
			return "changes the register " + name + " that KVM lacks here"
		}
	}
	for _, capability := range slices.Sorted(maps.Keys(c.capabilities)) {
		if c.capabilities[capability] && !p.has[capability] {
			return fmt.Sprintf("needs the capability %d that KVM lacks here", capability)
		}
	}
	if lacking := p.features(nil).Lacks(p.features(c.changes).Instructions()); len(lacking) > 0 {
		return "promises " + strings.Join(lacking, ", ") + " that the CPU lacks"
	}
	return ""
}

// features is what a guest sees after some changes.
func (p processor) features(changes map[string]bitmap) snapshot.Registers {
	seen := func(name string) uint64 { return changes[name].apply(p.registers[name]) }
	features := snapshot.Registers{snapshot.AddressBits: seen("80000008.0.eax") & 0xff}
	for name, ignored := range featureRegisters {
		features[name] = seen(name) &^ ignored
	}
	if p.vendor() == intel {
		features[archCapabilities] = seen(archCapabilities) ^ flawBits
	}
	return features
}

func (p processor) vendor() string {
	var name []byte
	for _, register := range []string{"0.0.ebx", "0.0.edx", "0.0.ecx"} {
		name = binary.LittleEndian.AppendUint32(name, uint32(p.registers[register]))
	}
	return string(name)
}

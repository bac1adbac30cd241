package cputemplate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// document is a custom template as Firecracker reads it. Snapshots hold a digest
// of the one that template writes, so neither may change how it is spelt.
type document struct {
	Capabilities []string       `json:"kvm_capabilities,omitempty"`
	CPUID        []leafModifier `json:"cpuid_modifiers,omitempty"`
	MSRs         []modifier     `json:"msr_modifiers,omitempty"`
}

type leafModifier struct {
	Leaf      string     `json:"leaf"`
	Subleaf   string     `json:"subleaf"`
	Flags     *uint32    `json:"flags"`
	Modifiers []modifier `json:"modifiers"`
}

type modifier struct {
	Register string `json:"register,omitempty"`
	Addr     string `json:"addr,omitempty"`
	Bitmap   string `json:"bitmap"`
}

var registerNames = []string{"eax", "ebx", "ecx", "edx"}

// custom is what a document does. Where that says two things of one bit, the later counts.
type custom struct {
	// capabilities is true for each that KVM must have, and false for each that it need not.
	capabilities map[uint32]bool
	// flags has each leaf that is named, as in "7.0".
	flags map[string]uint32
	// changes is keyed as snapshot.Registers is.
	changes map[string]bitmap
}

func parse(text []byte) (custom, error) {
	c := custom{map[uint32]bool{}, map[string]uint32{}, map[string]bitmap{}}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return c, err
	}
	if fields == nil {
		return c, errors.New("it holds no JSON object")
	}
	// As in Firecracker, a modifier may have other fields, such as a comment, but the whole may not.
	for name := range api.Sorted(fields) {
		if !slices.Contains([]string{"kvm_capabilities", "cpuid_modifiers", "msr_modifiers"}, name) {
			return c, fmt.Errorf("it has the field %.40q: use cpuid_modifiers, msr_modifiers and kvm_capabilities", name)
		}
	}
	var d document
	if err := json.Unmarshal(text, &d); err != nil {
		return c, err
	}
	for _, capability := range d.Capabilities {
		digits, waived := strings.CutPrefix(capability, "!")
		number, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			return c, fmt.Errorf(`the capability %.40q is not a number such as "56" or "!56"`, capability)
		}
		c.capabilities[uint32(number)] = !waived
	}
	for i, l := range d.CPUID {
		if err := c.addLeaf(l); err != nil {
			return c, fmt.Errorf("cpuid_modifiers[%d]: %w", i, err)
		}
	}
	for i, m := range d.MSRs {
		address, err := parseNumber("addr", m.Addr)
		if err == nil {
			err = c.add(fmt.Sprintf("%s%x", msrPrefix, address), m.Bitmap, 64)
		}
		if err != nil {
			return c, fmt.Errorf("msr_modifiers[%d]: %w", i, err)
		}
	}
	return c, nil
}

func (c custom) addLeaf(l leafModifier) error {
	leaf, err := parseNumber("leaf", l.Leaf)
	if err != nil {
		return err
	}
	subleaf, err := parseNumber("subleaf", l.Subleaf)
	if err != nil {
		return err
	}
	if l.Flags == nil || l.Modifiers == nil {
		return errors.New("it needs both flags and modifiers")
	}
	name := fmt.Sprintf("%x.%x", leaf, subleaf)
	c.flags[name] = *l.Flags
	for _, m := range l.Modifiers {
		if !slices.Contains(registerNames, m.Register) {
			return fmt.Errorf("the register %.40q is not eax, ebx, ecx or edx", m.Register)
		}
		if err := c.add(name+"."+m.Register, m.Bitmap, 32); err != nil {
			return err
		}
	}
	return nil
}

func (c custom) add(register, text string, width int) error {
	b, err := parseBitmap(text, width)
	earlier := c.changes[register]
	c.changes[register] = bitmap{earlier.mask | b.mask, b.apply(earlier.value)}
	return err
}

func parseNumber(field, text string) (uint64, error) {
	for prefix, base := range map[string]int{"0x": 16, "0b": 2} {
		if digits, ok := strings.CutPrefix(text, prefix); ok {
			if number, err := strconv.ParseUint(digits, base, 32); err == nil {
				return number, nil
			}
		}
	}
	return 0, fmt.Errorf(`the %s %.40q is not a 32-bit number such as "0x7" or "0b111"`, field, text)
}

func (c custom) template() (Template, error) {
	var d document
	for _, number := range slices.Sorted(maps.Keys(c.capabilities)) {
		text := fmt.Sprint(number)
		if !c.capabilities[number] {
			text = "!" + text
		}
		d.Capabilities = append(d.Capabilities, text)
	}
	for name, flags := range api.Sorted(c.flags) {
		leaf, subleaf, _ := strings.Cut(name, ".")
		l := leafModifier{"0x" + leaf, "0x" + subleaf, &flags, []modifier{}}
		for _, register := range registerNames {
			if b := c.changes[name+"."+register]; b.mask != 0 {
				l.Modifiers = append(l.Modifiers, modifier{Register: register, Bitmap: b.text(32)})
			}
		}
		d.CPUID = append(d.CPUID, l)
	}
	for name, b := range api.Sorted(c.changes) {
		if address, ok := strings.CutPrefix(name, msrPrefix); ok {
			d.MSRs = append(d.MSRs, modifier{Addr: "0x" + address, Bitmap: b.text(64)})
		}
	}
	text, err := json.Marshal(d)
	return Template(text), err
}

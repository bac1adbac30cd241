package snapshot

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Registers holds the words in which a processor lists its features. A CPUID register is
// named as in "7.0.ebx", by its leaf and subleaf in hexadecimal, and an MSR as in "msr.10a".
type Registers map[string]uint64

// AddressBits is the one entry of Registers that is a number: the width of a physical address.
const AddressBits = "address_bits"

// ParseRegisters undoes String.
func ParseRegisters(text string) Registers {
	r := Registers{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		r[name], _ = strconv.ParseUint(value, 16, 64) // only String writes it
	}
	return r
}

func (r Registers) String() string {
	var fields []string
	for name, value := range api.Sorted(r) {
		if value != 0 {
			fields = append(fields, fmt.Sprintf("%s=%x", name, value))
		}
	}
	return strings.Join(fields, " ")
}

// Lacks names each feature of wanted that r does not have.
func (r Registers) Lacks(wanted Registers) (features []string) {
	for name, value := range api.Sorted(wanted) {
		if name == AddressBits {
			if value > r[name] {
				features = append(features, fmt.Sprintf("%d-bit physical addresses", value))
			}
			continue
		}
		for bit := range 64 {
			if (value&^r[name])>>bit&1 == 1 {
				features = append(features, cmp.Or(instructions[name][bit], fmt.Sprintf("bit %d of %s", bit, name)))
			}
		}
	}
	return features
}

// Instructions returns r without the bits that only describe a processor. A guest crashes if it is promised any of the rest falsely.
func (r Registers) Instructions() Registers {
	kept := Registers{AddressBits: r[AddressBits]}
	for name, bits := range instructions {
		for bit := range bits {
			kept[name] |= r[name] & (1 << bit)
		}
	}
	return kept
}

// instructions has the names that /proc/cpuinfo uses.
var instructions = map[string]map[int]string{
	"1.0.ecx": {
		0: "pni", 1: "pclmulqdq", 9: "ssse3", 12: "fma", 13: "cx16", 17: "pcid", 19: "sse4_1", 20: "sse4_2", 22: "movbe", 23: "popcnt",
		25: "aes", 26: "xsave", 28: "avx", 29: "f16c", 30: "rdrand",
	},
	"7.0.ebx": {
		0: "fsgsbase", 3: "bmi1", 5: "avx2", 7: "smep", 8: "bmi2", 10: "invpcid", 11: "rtm", 16: "avx512f", 17: "avx512dq", 18: "rdseed", 19: "adx", 20: "smap",
		21: "avx512ifma", 23: "clflushopt", 24: "clwb", 26: "avx512pf", 27: "avx512er", 28: "avx512cd", 29: "sha_ni", 30: "avx512bw", 31: "avx512vl",
	},
	"7.0.ecx": {
		1: "avx512vbmi", 2: "umip", 3: "pku", 6: "avx512_vbmi2", 8: "gfni", 9: "vaes", 10: "vpclmulqdq", 11: "avx512_vnni", 12: "avx512_bitalg",
		14: "avx512_vpopcntdq", 16: "la57", 22: "rdpid", 27: "movdiri", 28: "movdir64b",
	},
	"7.0.edx":        {8: "avx512_vp2intersect", 14: "serialize", 22: "amx_bf16", 23: "avx512_fp16", 24: "amx_tile", 25: "amx_int8"},
	"7.1.eax":        {4: "avx_vnni", 5: "avx512_bf16"},
	"d.1.eax":        {0: "xsaveopt", 1: "xsavec", 2: "xgetbv1", 3: "xsaves"},
	"80000001.0.ecx": {5: "abm", 6: "sse4a", 11: "xop", 16: "fma4", 21: "tbm"},
	"80000001.0.edx": {26: "pdpe1gb", 27: "rdtscp"},
	"80000008.0.ebx": {0: "clzero", 9: "wbnoinvd"},
}

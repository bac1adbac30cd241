package cputemplate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

func load(t *testing.T, text string) (Template, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cpu.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func leaf(number, register, bitmap string) string {
	return fmt.Sprintf(`{"leaf":%q,"subleaf":"0x0","flags":1,"modifiers":[{"register":%q,"bitmap":%q}]}`, number, register, bitmap)
}

func leaves(each ...string) string { return `{"cpuid_modifiers":[` + strings.Join(each, ",") + "]}" }

func TestFilesWithOneMeaningAreOneTemplate(t *testing.T) {
	one, seven := leaf("0x1", "ecx", "0b1"), leaf("0x7", "ebx", "0b0x0")
	plain := leaves(one, seven)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	want := Template(leaves(leaf("0x1", "ecx", "0b"+strings.Repeat("x", 31)+"1"), leaf("0x7", "ebx", "0b"+strings.Repeat("x", 29)+"0x0")))
	for name, test := range map[string]struct {
		text string
		same bool
	}{
		"plain":             {plain, true},
		"as it is kept":     {string(want), true},
		"from Notepad":      {"\ufeff" + strings.ReplaceAll(plain, ",", ",\r\n  ") + "\r\n", true},
		"from PowerShell":   {wide, true},
		"in another order":  {leaves(seven, one), true},
		"spelt another way": {leaves(one, leaf("0b111", "ebx", "xxxx_x0x0")), true},
		"in two steps":      {leaves(leaf("0x07", "ebx", "0b0x1"), one, leaf("0x7", "ebx", "0b0")), true},
		"with a comment":    {strings.Replace(plain, `"flags"`, `"comment":"why","flags"`, 1), true},
		"another bit":       {leaves(one, leaf("0x7", "ebx", "0b00x")), false},
		"another register":  {leaves(one, leaf("0x7", "ecx", "0b0x0")), false},
		"with an MSR":       {`{"msr_modifiers":[{"addr":"0x10a","bitmap":"0b0"}],` + plain[1:], false},
		"with a capability": {`{"kvm_capabilities":["!56"],` + plain[1:], false},
	} {
		got, err := load(t, test.text)
		if err != nil || (got == want) != test.same || (got.Name() == want.Name()) != test.same {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	for name, want := range map[string]Template{"t2cl": "T2CL", "None": "", "": ""} {
		if got, err := Load(name); got != want || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}

func TestBadTemplateIsRefusedWithTheCause(t *testing.T) {
	var many []string
	for i := range 1000 {
		many = append(many, leaf(fmt.Sprintf("%#x", i), "eax", "0b0"))
	}
	for cause, text := range map[string]string{
		"unexpected end":      "",
		"no JSON object":      "null",
		`"reg_modifiers"`:     `{"reg_modifiers":[]}`,
		`leaf "7"`:            leaves(leaf("7", "ebx", "0b0")),
		`register "rax"`:      leaves(leaf("0x7", "rax", "0b0")),
		`bitmap "0b020"`:      leaves(leaf("0x7", "ebx", "0b020")),
		"up to 32":            leaves(leaf("0x7", "ebx", strings.Repeat("0", 33))),
		"both flags":          leaves(`{"leaf":"0x7","subleaf":"0x0","modifiers":[]}`),
		"msr_modifiers[0]":    `{"msr_modifiers":[{"addr":"0x10a"}]}`,
		`capability "xsave"`:  `{"kvm_capabilities":["xsave"]}`,
		"larger than":         strings.Repeat(" ", maxFile+1),
		"Firecracker takes 5": leaves(many...),
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if _, err := Load("V1N1"); err == nil || !strings.Contains(err.Error(), "T2CL") {
		t.Errorf("an ARM template: %v", err)
	}
}

// xeon stands in for KVM on an Intel processor with some bits of leaf 7.
func xeon(m model, leaf7, capabilities uint64) func([]string, []uint32) (processor, error) {
	return func([]string, []uint32) (processor, error) {
		return processor{tscKHz: 2_500_000, has: map[uint32]bool{capTSCControl: true}, registers: snapshot.Registers{
			"0.0.ebx": 0x756e6547, "0.0.edx": 0x49656e69, "0.0.ecx": 0x6c65746e, "1.0.eax": m.signature,
			"7.0.eax": 0, "7.0.ebx": leaf7, "80000008.0.eax": 0x302e, archCapabilities: capabilities,
		}}, nil
	}
}

const avx2, avx512f = 1 << 5, 1 << 16

func TestHostRefusesATemplateThatItsCPUCannotTake(t *testing.T) {
	for template, refusal := range map[string]string{
		"T2S":                                  "",
		"T2CL":                                 "only for Intel Cascade Lake or Intel Ice Lake",
		"T2A":                                  "only for AMD Milan",
		leaves(leaf("0x7", "ebx", "0b0xxxxx")): "",
		leaves(leaf("0x7", "ebx", "0b1xxxxx")): "",
		leaves(leaf("0x7", "ebx", "0b1xxx")):   "promises bmi1",
		leaves(leaf("0x1d", "eax", "0b0")):     "leaf 1d.0",
		`{"msr_modifiers":[{"addr":"0x122","bitmap":"0b0"}]}`: "msr.122",
		`{"kvm_capabilities":["171"]}`:                        "capability 171",
		`{"kvm_capabilities":["171","!171"]}`:                 "",
	} {
		_, err := Template(template).guestOn(xeon(skylake, avx2, 0))
		if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s: got %v, want %q", template, err, refusal)
		}
	}
}

func TestGuestSeesWhatItsTemplateDoesNotHide(t *testing.T) {
	const noMeltdown, rsba = 1 << 0, 1 << 2
	for name, test := range map[string]struct {
		template Template
		from, to [2]uint64
		lacking  string
	}{
		"a static template hides AVX-512":   {"T2", [2]uint64{avx2 | avx512f}, [2]uint64{avx2}, ""},
		"it does not hide AVX2":             {"T2", [2]uint64{avx2}, [2]uint64{}, "avx2"},
		"an empty one hides nothing":        {"{}", [2]uint64{avx2 | avx512f}, [2]uint64{avx2}, "avx512f"},
		"the guest trusts a flaw is absent": {"T2", [2]uint64{0, noMeltdown}, [2]uint64{}, "bit 0 of msr.10a"},
		"T2S tells it of every flaw":        {"T2S", [2]uint64{0, noMeltdown}, [2]uint64{0, rsba}, ""},
		"a flaw that only the target has":   {"T2", [2]uint64{}, [2]uint64{0, rsba}, "bit 2 of msr.10a"},
		"a flaw that only the source has":   {"T2", [2]uint64{0, rsba}, [2]uint64{}, ""},
	} {
		from, fromErr := test.template.guestOn(xeon(cascadeLake, test.from[0], test.from[1]))
		to, toErr := test.template.guestOn(xeon(skylake, test.to[0], test.to[1]))
		lacking := strings.Join(snapshot.ParseRegisters(to.Registers).Lacks(snapshot.ParseRegisters(from.Registers)), ", ")
		if fromErr != nil || toErr != nil || lacking != test.lacking {
			t.Errorf("%s: got %q, %v, %v, want %q", name, lacking, fromErr, toErr, test.lacking)
		}
	}
}

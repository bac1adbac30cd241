package vmm

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// instructionSets are the flags of /proc/cpuinfo that a guest sees, and that it crashes
// without once it has seen them. Any other flag is left out because it describes the host
// alone, or because new microcode or a kernel's patch can take it away from one machine,
// as has happened to rtm, hle, rdrand, rdseed, pcid and xsaves.
var instructionSets = strings.Fields(`
	pni ssse3 sse4_1 sse4_2 sse4a popcnt abm bmi1 bmi2 adx movbe cx16 rdtscp rdpid pdpe1gb pku
	aes pclmulqdq sha_ni gfni vaes vpclmulqdq
	xsave xsaveopt xsavec clflushopt clwb clzero movdiri movdir64b serialize
	avx avx2 avx_vnni f16c fma fma4 xop tbm
	avx512f avx512dq avx512cd avx512bw avx512vl avx512ifma avx512vbmi avx512_vbmi2 avx512_vnni
	avx512_bitalg avx512_vpopcntdq avx512_bf16 avx512_fp16 avx512_vp2intersect
	amx_tile amx_int8 amx_bf16`)

// A processor is described as in a Platform.
type processor struct{ model, features string }

func hostProcessor() (processor, error) {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return processor{}, err
	}
	return parseProcessor(string(info))
}

func parseProcessor(cpuinfo string) (processor, error) {
	first, _, _ := strings.Cut(cpuinfo, "\n\n")
	fields := map[string]string{}
	for line := range strings.Lines(first) {
		name, value, _ := strings.Cut(line, ":")
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	if fields["vendor_id"] == "" {
		return processor{}, errors.New("/proc/cpuinfo names no processor vendor")
	}
	features := slices.DeleteFunc(strings.Fields(fields["flags"]), func(flag string) bool { return !slices.Contains(instructionSets, flag) })
	slices.Sort(features)
	return processor{
		model:    fields["vendor_id"] + " family " + fields["cpu family"] + " model " + fields["model"],
		features: strings.Join(features, " "),
	}, nil
}

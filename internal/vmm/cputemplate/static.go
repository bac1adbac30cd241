package cputemplate

// A model is a processor, with its family, model and stepping as CPUID's leaf 1 gives them.
type model struct {
	name, vendor string
	signature    uint64
}

const (
	intel = "GenuineIntel"
	amd   = "AuthenticAMD"
	// signatureBits leaves out those that are reserved, and the processor's type.
	signatureBits = 0x0fff0fff
)

var (
	skylake     = model{"Intel Skylake", intel, 0x50654}
	cascadeLake = model{"Intel Cascade Lake", intel, 0x50657}
	iceLake     = model{"Intel Ice Lake", intel, 0x606a6}
	milan       = model{"AMD Milan", amd, 0xa00f11}
)

// static has the processors on which Firecracker 1.16 allows each of its own templates, and what
// each does to their features. Firecracker is given only the name. These say what its guest then sees.
var static = map[Template]struct {
	models  []model
	changes map[string]bitmap
}{
	"C3": {[]model{skylake, cascadeLake, iceLake}, map[string]bitmap{
		"1.0.ecx": {0x40dd3c, 0x0}, "1.0.edx": {0xa8641080, 0x1080}, "7.0.ebx": {0xffafdd3c, 0x0}, "7.0.ecx": {0x4041481e, 0x0},
		"7.0.edx": {0xc, 0x0}, "d.0.eax": {0x2f8, 0x0}, "d.1.eax": {0xe, 0x0}, "80000001.0.ecx": {0x120, 0x0},
		"80000001.0.edx": {0x4000000, 0x0},
	}},
	"T2": {[]model{skylake, cascadeLake, iceLake}, map[string]bitmap{
		"1.0.ecx": {0x4cdfc, 0x0}, "1.0.edx": {0xe8641080, 0x1080}, "7.0.ebx": {0xffefda14, 0x200}, "7.0.ecx": {0x40415f5e, 0x0},
		"7.0.edx": {0x11c, 0x0}, "d.0.eax": {0x2f8, 0x0}, "d.1.eax": {0xe, 0x0}, "80000001.0.ecx": {0x20000100, 0x0},
		"80000001.0.edx": {0x4000000, 0x0}, "80000008.0.ebx": {0x200, 0x0},
	}},
	"T2A": {[]model{milan}, map[string]bitmap{
		"1.0.ecx": {0x4cdfc, 0x0}, "1.0.edx": {0xe8641080, 0x1080}, "7.0.ebx": {0xffefda14, 0x200}, "7.0.ecx": {0x40415f5e, 0x0},
		"7.0.edx": {0x11c, 0x0}, "d.0.eax": {0x2f8, 0x0}, "d.1.eax": {0xe, 0x0}, "80000001.0.ecx": {0x200001c4, 0x0},
		"80000001.0.edx": {0x6400000, 0x0}, "80000008.0.ebx": {0x1c0205, 0x1c0004},
	}},
	"T2CL": {[]model{cascadeLake, iceLake}, map[string]bitmap{
		"1.0.ecx": {0x4cdfc, 0x0}, "1.0.edx": {0xe8641080, 0x1080}, "7.0.ebx": {0xffefda14, 0x200}, "7.0.ecx": {0x40415f5e, 0x0},
		"7.0.edx": {0x11c, 0x0}, "d.0.eax": {0x2f8, 0x0}, "d.1.eax": {0xe, 0x0}, "80000001.0.ecx": {0x200001c0, 0x0},
		"80000001.0.edx": {0x7c00000, 0x0}, "80000008.0.ebx": {0x200, 0x0}, "msr.10a": {0xffffffffe2f51e00, 0x0},
	}},
	"T2S": {[]model{skylake, cascadeLake}, map[string]bitmap{
		"1.0.ecx": {0x4cdfc, 0x0}, "1.0.edx": {0xe8641080, 0x1080}, "7.0.ebx": {0xffefda14, 0x200}, "7.0.ecx": {0x40415f5e, 0x0},
		"7.0.edx": {0x11c, 0x0}, "d.0.eax": {0x2f8, 0x0}, "d.1.eax": {0xe, 0x0}, "80000001.0.ecx": {0x20000100, 0x0},
		"80000001.0.edx": {0x4000000, 0x0}, "80000008.0.ebx": {0x200, 0x0}, "msr.10a": {0xffffffffffffffff, 0xc080c4c},
	}},
}

package vmm

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

func xeon(t *testing.T, kernel, flags string) snapshot.Platform {
	cpu, err := parseProcessor("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nflags\t\t: fpu avx2 avx512f " + flags + "\n\n")
	check(t, err)
	return snapshot.Platform{VMM: "firecracker", Version: "1.16.1", CPU: cpu.model, Features: cpu.features, Kernel: seriesPattern.FindString(kernel)}
}

func TestSnapshotNeedsItsCPUFeaturesAndNoOlderKernel(t *testing.T) {
	skylake, cascadeLake := xeon(t, "6.1.0-18-amd64", "pti rtm hle"), xeon(t, "6.1.0-18-amd64", "avx512_vnni ibrs_enhanced")
	var released snapshot.Platform
	check(t, json.Unmarshal([]byte(`{"vmm":"firecracker","version":"1.16.1","cpu":"GenuineIntel family 6 model 85"}`), &released))
	for name, test := range map[string]struct {
		taken, host snapshot.Platform
		refusal     string
	}{
		"a feature is missing":    {cascadeLake, skylake, "with avx512_vnni, which this host's lacks"},
		"a feature is added":      {skylake, cascadeLake, ""},
		"new microcode":           {skylake, xeon(t, "6.1.0-18-amd64", "md_clear flush_l1d"), ""},
		"a later patch":           {xeon(t, "6.1.9", ""), xeon(t, "6.1.140-1.el9", ""), ""},
		"an earlier patch":        {xeon(t, "6.1.140", ""), xeon(t, "6.1.9", ""), ""},
		"a later series":          {xeon(t, "6.8.0", ""), xeon(t, "6.12-rc1", ""), ""},
		"an earlier series":       {xeon(t, "6.12.3", ""), xeon(t, "6.8.0", ""), "Linux 6.12, and this host has 6.8"},
		"neither of them on file": {released, xeon(t, "5.10.0", ""), ""},
	} {
		err := snapshot.Host{Platform: test.host}.Mismatch(test.taken)
		if (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, test.refusal)
		}
	}
}

func TestOnlyKVMTiesASnapshotToFeaturesAndAKernel(t *testing.T) {
	version := regexp.MustCompile(`(\S+)`)
	emulated, err := Probe("echo", exec.Command("echo", "1.0"), version)
	check(t, err)
	native, err := ProbeKVM("echo", exec.Command("echo", "1.0"), version)
	check(t, err)
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	check(t, err)
	if want := (snapshot.Platform{VMM: "echo", Version: "1.0", CPU: native.CPU}); emulated != want {
		t.Errorf("under emulation: got %+v, want %+v", emulated, want)
	}
	if !strings.Contains(native.Features, "cx16") || strings.Count(native.Kernel, ".") != 1 || !strings.HasPrefix(string(release), native.Kernel) {
		t.Errorf("on Linux %s: got %+v", release, native)
	}
}

//go:build long

package vms

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestFirecrackerCPUTemplateHidesAFeatureAcrossRestores(t *testing.T) {
	needFirecracker(t)
	save := func(leaf string) string {
		path := filepath.Join(t.TempDir(), "cpu.json")
		text := "\ufeff" + `{"cpuid_modifiers": [{"leaf": "` + leaf + `", "subleaf": "0x0", "flags": 1,` + "\r\n" +
			`"modifiers": [{"register": "ebx", "bitmap": "0b0xxx_xxxx_xxxx_xxxx_xxxx"}]}]}`
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cpuinfo := string(testhost.Must(os.ReadFile("/proc/cpuinfo"))(t))
	if !strings.Contains(cpuinfo, " adx") {
		t.Fatal("this host has no ADX to hide")
	}
	foreign := "T2A"
	if strings.Contains(cpuinfo, "AuthenticAMD") {
		foreign = "T2S"
	}
	h := testhost.New(t)
	contains(t, h.RefusesToStart(t, "--cpu-template", foreign), "cannot take the CPU template "+foreign, "is only for")
	contains(t, h.RefusesToStart(t, "--cpu-template", save("0x1234")), "leaf 1234.0")
	h.Flags = []string{"--cpu-template", save("0x7")}
	h.Restart(t)
	name := testhost.Must(h.Client.Hosts(t.Context()))(t)[0].CPUTemplate
	contains(t, name, "custom-")

	spec := h.WorkloadSpec(t, 256, 0)
	spec.Start, spec.Ready = nil, nil
	masked := h.Session(t, api.SessionCreate{TemplateID: h.Template(t, "masked", spec).ID})
	// /proc/cpuinfo is from the boot, but Go's runtime asks the processor at each start.
	lacksADX := func(s *api.Session) {
		t.Helper()
		out, _ := h.Try(t, s, "GODEBUG=cpu.adx=on workload")
		contains(t, out, `"adx", missing CPU support`)
	}
	lacksADX(masked)
	equal(t, "its kernel saw ADX", strings.Contains(h.Sh(t, masked, "grep ^flags /proc/cpuinfo"), " adx"), false)
	checkpoint := h.Checkpoint(t, masked)
	purge(t, h, masked)

	contains(t, h.Doctor(t, 0, "--upgrade", "--cpu-template", "none"), "CPU template: none", "strands nothing")
	h.Flags = nil
	h.Restart(t)
	fork := h.Fork(t, checkpoint)
	lacksADX(fork)
	equal(t, "the template of the fork's checkpoint", recorded(t, h, h.Checkpoint(t, fork).ID).CPUTemplate, name)
}

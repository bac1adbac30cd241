package hostsetup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSetupIsSilentWhenNothingIsMissing(t *testing.T) {
	tools := ToolsFromEnv()
	if err := tools.GuestKernel().Check(); err != nil {
		t.Fatal(err)
	}
	tools.Firecracker = write(t, filepath.Join(t.TempDir(), "firecracker"), "")
	tools.Jailer = tools.Firecracker
	var said strings.Builder
	if err := Setup(t.Context(), tools, &said); err != nil || said.Len() > 0 {
		t.Errorf("got %v, and the output %q", err, &said)
	}
}

func TestDoctorPassesThisHostAndWarnsOfEmulation(t *testing.T) {
	t.Setenv("PATH", os.Getenv("CAIRN_TEST_BIN")+":"+os.Getenv("PATH"))
	var warned bool
	for _, f := range Doctor(t.Context(), ToolsFromEnv(), QEMU) {
		if f.Status == StatusMissing {
			t.Errorf("%+v", f)
		}
		warned = warned || f.Status == StatusWarning && strings.Contains(f.Detail, "not a security boundary")
	}
	if !warned {
		t.Error("nothing says that emulation is not a security boundary")
	}
}

func TestDoctorSaysHowToGetWhatIsMissing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	found := map[string]Finding{}
	for _, f := range Doctor(t.Context(), Tools{Assets: t.TempDir()}, QEMU) {
		found[f.Name] = f
	}
	for name, fix := range map[string]string{
		"vmm":     "install the package qemu-system-x86",
		"kernel":  "run `hostd setup`",
		"modules": "run `hostd setup`",
		"busybox": "install the package busybox-static",
		"agent":   "run `make build`",
	} {
		if f := found[name]; f.Status != StatusMissing || f.Detail == "" || !strings.HasPrefix(f.Fix, fix) {
			t.Errorf("%s: got %+v, want it missing, with the fix %q", name, f, fix)
		}
	}
}

package hostsetup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func TestKVMIsNotTrustedForHavingADevice(t *testing.T) {
	const capable = "processor\t: 0\nflags\t\t: fpu svm lm\n"
	for want, files := range map[string]map[string]string{
		"neither the vmx nor the svm": {"proc/cpuinfo": "model name\t: vmx\nflags\t\t: fpu svm_lock\n", "dev/kvm": ""},
		"kvm_pvm":                     {"proc/cpuinfo": capable, "dev/kvm": "", "sys/module/kvm_pvm/refcnt": ""},
		"/dev/kvm is missing":         {"proc/cpuinfo": capable},
		"cannot create a VM":          {"proc/cpuinfo": capable, "dev/kvm": ""},
	} {
		root := t.TempDir()
		for name, content := range files {
			write(t, filepath.Join(root, name), content)
		}
		if err := kvmUnder(root); !says(err, want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestChoosePicksADriverThatCanRun(t *testing.T) {
	const both, onlyQEMU, neither = "firecracker qemu-system-x86_64", "qemu-system-x86_64", ""
	noKVM := errors.New("no vmx")
	for _, c := range []struct {
		vmm, installed, flag string
		kvm                  error
		name, says           string // no name means an error
	}{
		{Auto, both, "", nil, Firecracker, "virtualization works"},
		{"", both, "", noKVM, QEMU, "no vmx"},
		{Auto, onlyQEMU, "", nil, QEMU, "hostd setup"},
		{Auto, both, "/mistyped", nil, "", "/mistyped"},
		{Auto, neither, "", noKVM, "", "qemu-system-x86"},
		{Firecracker, both, "", nil, Firecracker, "--vmm"},
		{Firecracker, both, "", noKVM, "", "no vmx"},
		{Firecracker, onlyQEMU, "", nil, "", "hostd setup"},
		{QEMU, both, "", nil, QEMU, "--vmm"},
		{QEMU, neither, "", nil, "", "qemu-system-x86"},
		{"xen", both, "", nil, "", "auto, firecracker or qemu"},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		for program := range strings.FieldsSeq(c.installed) {
			write(t, filepath.Join(dir, program), "")
		}
		name, reason, err := choose(c.vmm, Tools{Assets: dir, Firecracker: c.flag}, func() error { return c.kvm })
		if err != nil {
			reason = err.Error()
		}
		if name != c.name || (err != nil) != (c.name == "") || !strings.Contains(reason, c.says) {
			t.Errorf("%+v: got %q, %q", c, name, reason)
		}
	}
}

func TestFirecrackerComesFromTheFlagThenAssetsThenPATH(t *testing.T) {
	tools := Tools{Assets: t.TempDir()}
	want := func(path string) {
		t.Helper()
		if got, err := tools.FindFirecracker(); got != path {
			t.Errorf("got %q, %v; want %s", got, err, path)
		}
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	want(write(t, filepath.Join(dir, "firecracker"), ""))
	want(write(t, filepath.Join(tools.firecrackerDir(), "firecracker"), ""))
	t.Chdir(dir)
	tools.Firecracker = "own/fc"
	want(write(t, filepath.Join(dir, "own/fc"), ""))
}

func TestAnotherKernelDoesNotGetTheDownloadedModules(t *testing.T) {
	t.Setenv("CAIRN_ASSETS", "/env")
	dir := t.TempDir()
	write(t, dir+"/modules/modules.builtin", "")
	for tools, want := range map[Tools]image.Kernel{
		{}:                                  image.KernelIn("/env"),
		{Assets: "/flag"}:                   image.KernelIn("/flag"),
		{Kernel: dir + "/alone/vmlinux"}:    {Path: dir + "/alone/vmlinux"},
		{Kernel: dir + "/vmlinux"}:          {Path: dir + "/vmlinux", Modules: dir + "/modules"},
		{Kernel: "/k", KernelModules: "/m"}: {Path: "/k", Modules: "/m"},
	} {
		want.Packed = tools.AssetsDir() + "/packed-modules"
		if got := tools.GuestKernel(); got != want {
			t.Errorf("%+v: got %+v, want %+v", tools, got, want)
		}
	}
}

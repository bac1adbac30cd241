package hostsetup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Supported reports why hostd cannot run here, or nil.
func Supported() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return fmt.Errorf("hostd runs on x86-64 Linux, and this is %s/%s: use the CLI and the provider from here, with hostd on another machine", runtime.GOOS, runtime.GOARCH)
	}
	if os.Geteuid() != 0 {
		return errors.New("hostd needs root to mount volumes and make network namespaces: run it with sudo")
	}
	return nil
}

// KVM returns nil if hardware virtualization works here, and otherwise the reason.
func KVM() error { return kvmUnder("/") }

func kvmUnder(root string) error {
	// The CPU is asked first, because a KVM that works in software will create a
	// VM and then fail to run an ordinary kernel in it.
	cpuinfo, err := os.ReadFile(filepath.Join(root, "proc/cpuinfo"))
	if err != nil {
		return err
	}
	if !hasVirtualization(string(cpuinfo)) {
		return errors.New("the CPU offers no hardware virtualization (it has neither the vmx nor the svm flag)")
	}
	if _, err := os.Stat(filepath.Join(root, "sys/module/kvm_pvm")); err == nil {
		return errors.New("KVM is provided by kvm_pvm, which cannot run an ordinary kernel")
	}
	device, err := os.OpenFile(filepath.Join(root, "dev/kvm"), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("/dev/kvm is missing (the kvm_intel or kvm_amd module is not loaded, or a container hides the device)")
	} else if err != nil {
		return err
	}
	defer device.Close()
	const kvmCreateVM = 0xae01
	for {
		vm, err := unix.IoctlRetInt(int(device.Fd()), kvmCreateVM)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return fmt.Errorf("/dev/kvm cannot create a VM (%w)", err)
		}
		return unix.Close(vm)
	}
}

func hasVirtualization(cpuinfo string) bool {
	for line := range strings.Lines(cpuinfo) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "flags" {
			flags := strings.Fields(value)
			return slices.Contains(flags, "vmx") || slices.Contains(flags, "svm")
		}
	}
	return false
}

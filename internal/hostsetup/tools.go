// Package hostsetup finds out what this machine can run, and gets what it lacks.
package hostsetup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

// DefaultAssets is where Setup keeps what it downloads. Every hostd on a machine
// shares it, and anyone may read it, so it lies outside all data directories.
const DefaultAssets = "/var/lib/cairn-assets"

// Tools says where the programs and files that run a VM are. An empty field
// means the default.
type Tools struct {
	Assets        string `json:"assets_dir,omitempty"`
	Firecracker   string `json:"firecracker,omitempty"`
	Jailer        string `json:"jailer,omitempty"`
	QEMU          string `json:"qemu,omitempty"`
	Kernel        string `json:"kernel,omitempty"`
	KernelModules string `json:"kernel_modules,omitempty"`
}

// ToolsFromEnv returns the Tools that the flags' CAIRN_* variables describe.
func ToolsFromEnv() Tools {
	return Tools{
		Assets:        os.Getenv("CAIRN_ASSETS"),
		Firecracker:   os.Getenv("CAIRN_FIRECRACKER"),
		Jailer:        os.Getenv("CAIRN_JAILER"),
		QEMU:          os.Getenv("CAIRN_QEMU"),
		Kernel:        os.Getenv("CAIRN_KERNEL"),
		KernelModules: os.Getenv("CAIRN_KERNEL_MODULES"),
	}
}

// AssetsDir returns t.Assets, or else $CAIRN_ASSETS, or else DefaultAssets.
func (t Tools) AssetsDir() string {
	return absolute(cmp.Or(t.Assets, os.Getenv("CAIRN_ASSETS"), DefaultAssets))
}

// GuestKernel returns the kernel that templates boot, without checking it. The
// downloaded modules would not load into another kernel, so when only Kernel is
// set its modules are those beside it, or none.
func (t Tools) GuestKernel() image.Kernel {
	k := image.KernelIn(t.AssetsDir())
	if t.Kernel != "" {
		k = image.KernelFile(absolute(t.Kernel))
	}
	if t.KernelModules != "" {
		k.Modules = absolute(t.KernelModules)
	}
	k.Packed = filepath.Join(t.AssetsDir(), "packed-modules")
	return k
}

// FindFirecracker returns the absolute path of Firecracker: the one named, or
// else the one that Setup downloaded, or else the one on the PATH.
func (t Tools) FindFirecracker() (string, error) {
	if t.Firecracker != "" {
		if path, ok := findProgram(t.Firecracker, absolute(t.Firecracker)); ok {
			return path, nil
		}
		return "", fmt.Errorf("there is no Firecracker program at %s: correct --firecracker or CAIRN_FIRECRACKER", t.Firecracker)
	}
	if path, ok := findProgram(filepath.Join(t.firecrackerDir(), "firecracker"), "firecracker"); ok {
		return path, nil
	}
	return "", errors.New("no Firecracker is installed: run `hostd setup`, or name one with --firecracker")
}

// FindQEMU returns the absolute path of QEMU's x86-64 system emulator: the one named, or else the one on the PATH.
func (t Tools) FindQEMU() (string, error) {
	if t.QEMU != "" {
		if path, ok := findProgram(absolute(t.QEMU)); ok {
			return path, nil
		}
		return "", fmt.Errorf("there is no QEMU program at %s: correct --qemu or CAIRN_QEMU", t.QEMU)
	}
	if path, ok := findProgram("qemu-system-x86_64"); ok {
		return path, nil
	}
	return "", errors.New("qemu-system-x86_64 is not on the PATH: install the package qemu-system-x86")
}

// GuestAgent returns the absolute path of cairn-guest: the one beside the
// running program, or else the one on the PATH.
func GuestAgent() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find cairn-guest: %w", err)
	}
	dir := filepath.Dir(self)
	if path, ok := findProgram(filepath.Join(dir, "cairn-guest"), "cairn-guest"); ok {
		return path, nil
	}
	return "", fmt.Errorf("cairn-guest is neither in %s nor on the PATH: run `make build` or `make install`", dir)
}

func (t Tools) firecrackerDir() string {
	// Each release keeps its own directory, since a snapshot needs the one that took it.
	return filepath.Join(t.AssetsDir(), "firecracker-"+FirecrackerVersion)
}

func findProgram(candidates ...string) (string, bool) {
	for _, name := range candidates {
		if path, err := exec.LookPath(name); err == nil {
			return absolute(path), true
		}
	}
	return "", false
}

// absolute keeps a path meaningful to a VMM, which runs in its own directory.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

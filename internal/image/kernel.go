// Package image makes what a guest boots from: its kernel, its initramfs and
// its root filesystem.
package image

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Names inside the directory that FetchKernel fills.
const (
	kernelDir   = "kernel"
	elfName     = "vmlinux"
	bzImageName = "bzImage"
	modulesName = "modules"
)

// Kernel is a guest kernel on the host's disk.
type Kernel struct {
	// Path is an uncompressed x86-64 ELF file.
	Path string
	// Modules is the kernel's module directory, the one with modules.builtin.
	// It is empty for a kernel that has everything built in.
	Modules string
	// Packed is the directory in which PackModules keeps its work.
	Packed string
}

// KernelIn returns where FetchKernel puts the kernel for dir.
func KernelIn(dir string) Kernel {
	return kernelAt(filepath.Join(dir, kernelDir))
}

// BzImageIn returns the compressed form of KernelIn(dir), which firmware can boot.
func BzImageIn(dir string) string {
	return filepath.Join(dir, kernelDir, bzImageName)
}

func kernelAt(dir string) Kernel {
	return Kernel{Path: filepath.Join(dir, elfName), Modules: filepath.Join(dir, modulesName)}
}

// KernelFile returns the kernel at path, with the "modules" directory beside it
// if there is one.
func KernelFile(path string) Kernel {
	modules := filepath.Join(filepath.Dir(path), modulesName)
	if info, err := os.Stat(modules); err != nil || !info.IsDir() {
		modules = ""
	}
	return Kernel{Path: path, Modules: modules}
}

// Check reports why a guest could not boot from k, or nil.
func (k Kernel) Check() error {
	if err := k.CheckFile(); err != nil {
		return err
	}
	return k.CheckModules()
}

// CheckFile is the part of Check that looks at the kernel itself.
func (k Kernel) CheckFile() error {
	if err := checkELF(k.Path); err != nil {
		return fmt.Errorf("guest kernel %s %w: run `hostd setup`, or name another with --kernel", k.Path, err)
	}
	return nil
}

// CheckModules is the part of Check that looks at the modules a guest loads.
func (k Kernel) CheckModules() error {
	_, err := k.loadModules(guestModules)
	return err
}

// checkELF returns an error that continues a sentence about the file.
func checkELF(path string) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("is missing")
	} else if err != nil {
		return fmt.Errorf("cannot be read (%w)", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return fmt.Errorf("cannot be read (%w)", err)
	}
	if info.Mode().IsRegular() && info.Size() < int64(len(elf.ELFMAG)) {
		return errors.New("is truncated")
	}
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := f.ReadAt(magic, 0); err != nil || string(magic) != elf.ELFMAG {
		return errors.New("is not an uncompressed ELF file (a vmlinuz or bzImage will not do)")
	}
	file, err := elf.NewFile(f)
	if err != nil {
		return fmt.Errorf("is truncated or damaged (%w)", err)
	}
	if file.Machine != elf.EM_X86_64 {
		return fmt.Errorf("is for %s, not x86-64", file.Machine)
	}
	for _, p := range file.Progs {
		if end := p.Off + p.Filesz; end > uint64(info.Size()) {
			return fmt.Errorf("is truncated (%d bytes of at least %d)", info.Size(), end)
		}
	}
	return nil
}

package image

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// guestModules give a guest its disk and network, and let the agent reset
// sockets after a restore.
var guestModules = []string{"virtio_mmio", "virtio_blk", "virtio_net", "inet_diag", "tcp_diag"}

// module is a decompressed kernel module.
type module struct {
	name string
	data []byte
}

// loadModules returns the named modules, each after the ones it depends on,
// leaving out those that are built in.
func (k Kernel) loadModules(names []string) ([]module, error) {
	if k.Modules == "" {
		return nil, nil
	}
	l := moduleLoader{files: map[string]string{}, settled: map[string]bool{}}
	err := l.scan(k.Modules)
	if err == nil {
		err = l.load(names)
	}
	if err != nil {
		return nil, fmt.Errorf("guest kernel modules in %s: %w: run `hostd setup`, or name others with --kernel-modules", k.Modules, err)
	}
	return l.loaded, nil
}

// moduleLoader orders modules without modules.dep, which exists only once a
// kernel package has been installed.
type moduleLoader struct {
	files   map[string]string // by module name
	settled map[string]bool   // built in, or already taken
	loaded  []module
}

func (l *moduleLoader) scan(dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if os.IsNotExist(err) {
		return fmt.Errorf("the directory is missing")
	} else if err != nil {
		return err
	}
	builtin, err := os.ReadFile(filepath.Join(dir, "modules.builtin"))
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	for path := range strings.FieldsSeq(string(builtin)) {
		if name, ok := moduleName(path); ok {
			l.settled[name] = true
		}
	}
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if name, ok := moduleName(path); ok && err == nil && !d.IsDir() {
			l.files[name] = path
		}
		return err
	})
}

func (l *moduleLoader) load(names []string) error {
	for _, name := range names {
		name = strings.ReplaceAll(name, "-", "_")
		if l.settled[name] {
			continue
		}
		l.settled[name] = true
		path, ok := l.files[name]
		if !ok {
			return fmt.Errorf("%s is missing, and is not built in", name)
		}
		data, depends, err := readModule(path)
		if err != nil {
			return fmt.Errorf("%s is damaged (%w)", name, err)
		}
		if err := l.load(depends); err != nil {
			return err
		}
		l.loaded = append(l.loaded, module{name, data})
	}
	return nil
}

// moduleName turns "arch/kvm-amd.ko.xz" into "kvm_amd", as the kernel spells it.
func moduleName(path string) (string, bool) {
	name, ext, ok := strings.Cut(filepath.Base(path), ".ko")
	if !ok || (ext != "" && ext != ".xz" && ext != ".zst" && ext != ".gz") {
		return "", false
	}
	return strings.ReplaceAll(name, "-", "_"), true
}

func readModule(path string) (data []byte, depends []string, err error) {
	if data, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	if data, err = decompress(data); err != nil {
		return nil, nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	section := file.Section(".modinfo")
	if section == nil {
		return nil, nil, fmt.Errorf("no .modinfo section")
	}
	info, err := section.Data()
	if err != nil {
		return nil, nil, err
	}
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			depends = strings.Split(list, ",")
		}
	}
	return data, depends, nil
}

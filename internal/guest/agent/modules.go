package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// modulesDir needs nothing of the image, not even room for a directory.
	modulesDir = runDir + "/modules"
	// ModprobePath is a link to this program, which the kernel runs when it wants a module.
	ModprobePath = runDir + "/modprobe"
)

// loadBootModules loads those that the initramfs holds.
func loadBootModules() error {
	names, err := filepath.Glob("/modules/*.ko")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := insertModule(name, ""); err != nil {
			return err
		}
	}
	return os.RemoveAll("/modules")
}

// insertModule does nothing if the module is loaded.
func insertModule(path, parameters string) error {
	module, err := os.Open(path)
	if err != nil {
		return err
	}
	defer module.Close()
	flags := 0
	if filepath.Ext(path) != ".ko" {
		flags = unix.MODULE_INIT_COMPRESSED_FILE
	}
	if err := unix.FinitModule(int(module.Fd()), parameters, flags); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("load %s: %w", path, err)
	}
	return nil
}

// offerModules lets all the others load when they are first needed. A guest
// can do without them, so what goes wrong is only written to its console.
func offerModules() error {
	err := mount(modulesDevice, modulesDir, "ext4", unix.MS_RDONLY|plainMount, "noload")
	if err == nil {
		var system unix.Utsname
		err = errors.Join(
			unix.Uname(&system),
			os.Symlink(ownPath, ModprobePath),
			os.WriteFile("/proc/sys/kernel/modprobe", []byte(ModprobePath), 0),
			makeModuleDevices(),
		)
		// This is where an image's own modprobe looks.
		err = errors.Join(err, mount(modulesDir, "/lib/modules/"+unix.ByteSliceToString(system.Release[:]), "", unix.MS_BIND, ""))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cairn-guest: kernel modules may not load:", err)
	}
	return nil
}

// makeModuleDevices makes the devices whose opening loads a module, as udev would.
func makeModuleDevices() error {
	lines, err := readIndex(modulesDir, "modules.devname")
	for _, fields := range lines {
		var (
			module, name string
			kind         rune
			major, minor uint32
		)
		if _, malformed := fmt.Sscanf(strings.Join(fields, " "), "%s %s %c%d:%d", &module, &name, &kind, &major, &minor); malformed != nil {
			continue
		}
		path, mode := filepath.Join("/dev", name), uint32(unix.S_IFCHR)
		if kind == 'b' {
			mode = unix.S_IFBLK
		}
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if failed := unix.Mknod(path, mode|0o600, int(unix.Mkdev(major, minor))); !errors.Is(failed, fs.ErrExist) {
			err = errors.Join(err, failed)
		}
	}
	for _, everyones := range []string{"/dev/fuse", "/dev/net/tun"} {
		_ = os.Chmod(everyones, 0o666) // the kernel may have no such device
	}
	return err
}

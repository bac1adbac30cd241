package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

type mount struct{ kind, source, target, options string }

// rootMounts build the new root: the host's files under a writable layer.
var rootMounts = []mount{
	{"virtiofs", shareTag, "/host", ""},
	{"tmpfs", "changes", "/changes", ""},
}

var systemMounts = []mount{
	{"proc", "proc", "/proc", ""},
	{"sysfs", "sysfs", "/sys", ""},
	{"cgroup2", "cgroup2", "/sys/fs/cgroup", ""},
	{"fusectl", "fusectl", "/sys/fs/fuse/connections", ""},
	{"devtmpfs", "devtmpfs", "/dev", ""},
	{"devpts", "devpts", "/dev/pts", ""},
	{"tmpfs", "shm", "/dev/shm", ""},
	{"tmpfs", "run", "/run", "mode=755"},
	{"tmpfs", "scratch", scratch, "size=90%"},
}

// prepareSystem does what a distribution's boot would, up to starting services.
func prepareSystem() error {
	for _, step := range []func() error{loadModules, enterRoot, populateRoot, raiseLoopback} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func loadModules() error {
	paths, _ := filepath.Glob("/modules/*.ko") // the pattern is valid
	for _, path := range paths {
		module, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(module, "")
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", path, err)
		}
	}
	return nil
}

func enterRoot() error {
	if err := mountAll(rootMounts...); err != nil {
		return err
	}
	if err := mkdirs("/changes/upper", "/changes/work"); err != nil {
		return err
	}
	if err := mountAll(mount{"overlay", "root", "/new", "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work"}); err != nil {
		return err
	}
	// A chroot alone would not do: a jail's pivot_root needs a root that is a
	// mount, and joining a mount namespace goes back to whatever is on "/".
	if err := os.Chdir("/new"); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return fmt.Errorf("move the new root: %w", err)
	}
	return unix.Chroot(".")
}

func populateRoot() error {
	if err := mountAll(systemMounts...); err != nil {
		return err
	}
	for name, target := range map[string]string{"fd": "fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		if err := os.Symlink("/proc/self/"+target, "/dev/"+name); err != nil {
			return err
		}
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1 << 16, Max: 1 << 19}); err != nil {
		return fmt.Errorf("raise the limit on open files: %w", err)
	}
	return mkdirs(scratch + "/home")
}

func raiseLoopback() error {
	lo, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(lo)
	}
	if err != nil {
		return fmt.Errorf("raise loopback: %w", err)
	}
	return nil
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := mkdirs(m.target); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, 0, m.options); err != nil {
			return fmt.Errorf("mount %s on %s: %w", m.kind, m.target, err)
		}
	}
	return nil
}

func mkdirs(paths ...string) error {
	for _, path := range paths {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
	}
	return nil
}

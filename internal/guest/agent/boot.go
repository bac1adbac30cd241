// Package agent is a guest's PID 1. It brings the system up with nothing from
// the image, and then does what hostd asks.
package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

const (
	newRoot = "/image"
	// runDir is a tmpfs, so a restore touches no disk, and works on a full one.
	runDir     = "/run/cairn"
	cgroupRoot = "/sys/fs/cgroup"
	ownPath    = guest.Program
	plainMount = unix.MS_NOSUID | unix.MS_NODEV
)

// Run boots the guest and serves hostd. It returns only on failure.
func Run() error {
	for _, step := range []func() error{
		avoidSignals, loadBootModules, enterImage, removeStale, mountSystem, watchMedia, configureNetwork, offerModules, relaxTimers, makeSpareThreads,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	workload, err := newWorkload()
	if err != nil {
		return err
	}
	renewer, err := newRenewer()
	if err != nil {
		return err
	}
	return (&server{workload: workload, commands: newCommands(workload), renewer: renewer}).serve()
}

// Halt ends the VM. Exiting would too, but with a panic that buries the cause.
func Halt() {
	_ = unix.IoctlSetInt(unix.Stderr, unix.TCSBRK, 1) // wait for the console to drain
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// bindFile shows source at target, in place of whatever the image has there.
func bindFile(source, target string) error {
	if info, err := os.Lstat(target); err != nil || !info.Mode().IsRegular() {
		_ = os.Remove(target) // a link, perhaps to a service that does not run here
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644)); err != nil {
			return err
		}
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// enterImage makes the disk the root. The agent's own file stays in memory.
func enterImage() error {
	if err := mount("devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, ""); err != nil {
		return err
	}
	if err := divideDisk(); err != nil {
		return err
	}
	// The disk is sparse: zeroing its inode tables would only dirty it.
	if err := mount(rootDevice, newRoot, "ext4", unix.MS_NOATIME, "noinit_itable"); err != nil {
		return err
	}
	// Links in the image must resolve inside it, so the agent's file is
	// detached here and attached once the root has changed.
	self, err := unix.OpenTree(unix.AT_FDCWD, "/init", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return fmt.Errorf("detach /init: %w", err)
	}
	defer unix.Close(self)
	if err := errors.Join(os.Chdir(newRoot), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), os.Chdir("/")); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(ownPath), 0o755), os.WriteFile(ownPath, nil, 0o755)); err != nil {
		return err
	}
	if err := unix.MoveMount(self, "", unix.AT_FDCWD, ownPath, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s: %w", ownPath, err)
	}
	return nil
}

func mountSystem() error {
	for _, m := range []struct {
		kind, target string
		flags        uintptr
		options      string
	}{
		{"devtmpfs", "/dev", unix.MS_NOSUID, ""},
		{"devpts", "/dev/pts", unix.MS_NOSUID, "mode=0620,gid=5,ptmxmode=0666"},
		{"tmpfs", "/dev/shm", plainMount, "mode=1777"},
		{"mqueue", "/dev/mqueue", plainMount, ""},
		{"proc", "/proc", plainMount, ""},
		{"sysfs", "/sys", plainMount, ""},
		{"cgroup2", cgroupRoot, plainMount, ""},
		{"tmpfs", runDir, plainMount, "mode=0755"},
	} {
		if err := mount(m.kind, m.target, m.kind, m.flags, m.options); err != nil {
			return err
		}
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"),
		os.Symlink("fd/1", "/dev/stdout"),
		os.Symlink("fd/2", "/dev/stderr"),
	)
}

func configureNetwork() error {
	// Nothing answers IPv6 on the link. A kernel without it has no such file.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", []byte("1"), 0)
	return network.ConfigureGuest("eth0")
}

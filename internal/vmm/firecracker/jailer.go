package firecracker

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Command implements vmm.Driver. The jailer copies Firecracker into the jail,
// makes that the root of a new mount namespace, and becomes Firecracker as the
// jail's user. It is already in the VM's cgroup and network namespace.
func (d *Driver) Command(jail *vmm.Jail, _ vmm.Shape, _ bool) ([]string, error) {
	release := d.config.Shelf.release(jail.Version)
	// Nothing runs from a noexec data directory. Firecracker runs from its jail, but the jailer cannot.
	if unix.Access(release.Jailer, unix.X_OK) != nil {
		release.Jailer = d.config.Installed.Jailer
	}
	// The jailer's root is BASE/PROGRAM/ID/root.
	if err := os.Symlink("..", filepath.Join(jail.Dir, filepath.Base(release.Binary))); err != nil {
		return nil, err
	}
	uid := strconv.Itoa(jail.UID)
	return []string{
		release.Jailer, "--id", jail.ID, "--exec-file", release.Binary, "--chroot-base-dir", jail.Dir, "--uid", uid, "--gid", uid,
		"--", "--api-sock", vmm.FileSocket, "--level", "Error",
	}, nil
}

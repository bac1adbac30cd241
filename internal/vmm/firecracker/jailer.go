package firecracker

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Command implements vmm.Driver. The jailer copies Firecracker into the jail,
// makes that the root of a new mount namespace, and becomes Firecracker as the
// jail's user. It is already in the VM's cgroup and network namespace.
func (d *Driver) Command(jail *vmm.Jail, _ vmm.Shape, _ bool) ([]string, error) {
	// The jailer's root is BASE/PROGRAM/ID/root, and the program may have any name.
	if err := os.Symlink("..", filepath.Join(jail.Dir, filepath.Base(d.binary))); err != nil {
		return nil, err
	}
	uid := strconv.Itoa(jail.UID)
	return []string{
		d.jailer, "--id", jail.ID, "--exec-file", d.binary, "--chroot-base-dir", jail.Dir, "--uid", uid, "--gid", uid,
		"--", "--api-sock", vmm.FileSocket, "--level", "Error",
	}, nil
}

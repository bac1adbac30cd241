package qemu

import (
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// sandbox cannot deny elevateprivileges, which is the calls by which QEMU gives
// up root. Afterwards it has no capability, and can start no program to gain one.
const sandbox = "on,obsolete=deny,spawn=deny,resourcecontrol=deny"

// confinement makes QEMU enter its working directory as its root, and become
// uid. It does so once it has loaded its libraries and firmware, so the jail
// needs neither, and before it reads a snapshot or runs the guest.
func confinement(version string, uid int) []string {
	root, user := []string{"-chroot", "."}, []string{"-runas", fmt.Sprintf("%d:%[1]d", uid)}
	if snapshot.AtLeast(version, "8.1") {
		root = []string{"-run-with", "chroot=."}
	}
	if snapshot.AtLeast(version, "9.1") {
		user = []string{"-run-with", "user=" + user[1]}
	}
	return slices.Concat([]string{"-sandbox", sandbox}, root, user)
}

package qemu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// sandbox cannot deny elevateprivileges, which is the calls by which QEMU gives
// up root. Afterwards it has no capability, and can start no program to gain one.
const sandbox = "on,obsolete=deny,spawn=deny,resourcecontrol=deny"

// confinement makes QEMU enter its working directory as its root, and become
// uid. It does so once it has loaded its libraries and firmware, so the jail
// needs neither, and before it reads a snapshot or runs the guest.
func confinement(version string, uid int) []string {
	var release []int
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // versionPattern takes only digits
		release = append(release, number)
	}
	root, user := []string{"-chroot", "."}, []string{"-runas", fmt.Sprintf("%d:%[1]d", uid)}
	if slices.Compare(release, []int{8, 1}) >= 0 {
		root = []string{"-run-with", "chroot=."}
	}
	if slices.Compare(release, []int{9, 1}) >= 0 {
		user = []string{"-run-with", "user=" + user[1]}
	}
	return slices.Concat([]string{"-sandbox", sandbox}, root, user)
}

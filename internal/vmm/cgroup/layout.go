package cgroup

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	mountPoint = "/sys/fs/cgroup"
	// unifiedParent holds every VM's group on cgroup v2. Limits cannot be set
	// below hostd's own group there, because that one has processes.
	unifiedParent = "cairn"
)

var controllers = []string{"cpu", "memory", "pids"}

// New says where the group of a jail belongs on this host. It creates nothing.
// The name tells apart the groups of each directory of jails.
func New(jails, id string) Group {
	name := fmt.Sprintf("%08x-%s", crc32.ChecksumIEEE([]byte(jails)), id)
	own, _ := os.ReadFile("/proc/self/cgroup") // a kernel without cgroups has none
	return layout(mountPoint, string(own), name)
}

// Existing returns the groups that there are for a directory of jails, if their
// hostd shares this process's cgroup.
func Existing(jails string) (paths []string) {
	for _, dir := range New(jails, "") {
		siblings, _ := os.ReadDir(filepath.Dir(dir.Path)) // with no VM there may be no parent
		for _, sibling := range siblings {
			if strings.HasPrefix(sibling.Name(), filepath.Base(dir.Path)) {
				paths = append(paths, filepath.Join(filepath.Dir(dir.Path), sibling.Name()))
			}
		}
	}
	return paths
}

// Lacking names the controllers that this host does not let hostd use.
func Lacking() []string {
	lacking := slices.Clone(controllers)
	for _, dir := range New("", "") {
		lacking = slices.DeleteFunc(lacking, func(c string) bool { return slices.Contains(dir.Controllers, c) })
	}
	return lacking
}

// layout is New for a mount point and the text of /proc/self/cgroup.
func layout(mount, own, name string) (group Group) {
	if usable := unifiedControllers(mount); len(usable) > 0 {
		return Group{{Path: filepath.Join(mount, unifiedParent, name), Controllers: usable, Unified: true}}
	}
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		usable := wanted(strings.Split(fields[1], ","))
		if len(usable) == 0 {
			continue
		}
		// A container may have its own group mounted as the top.
		top := filepath.Join(mount, usable[0])
		for _, parent := range []string{filepath.Join(top, fields[2]), top} {
			if writable(filepath.Join(parent, "tasks")) {
				group = append(group, Dir{Path: filepath.Join(parent, "cairn-"+name), Controllers: usable})
				break
			}
		}
	}
	return group
}

func unifiedControllers(mount string) []string {
	if !writable(filepath.Join(mount, "cgroup.subtree_control")) {
		return nil
	}
	// Only the machine's true top, which has no type, may both hold processes
	// and hand controllers down. A container's top is an ordinary group.
	if len(words(mount, "cgroup.type")) > 0 && len(words(mount, "cgroup.procs")) > 0 {
		return nil
	}
	return wanted(words(mount, "cgroup.controllers"))
}

func wanted(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(controllers, name) })
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// words is empty for a file that is missing.
func words(dir, file string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(text))
}

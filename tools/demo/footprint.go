package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

// footprint is what the demo holds of the host, as the kernel shows it.
type footprint struct{ processes, mounts, namespaces, cgroups []string }

func (f footprint) all() []string {
	return slices.Concat(f.processes, f.mounts, f.namespaces, f.cgroups)
}

func (f footprint) empty() bool { return len(f.all()) == 0 }

func (f footprint) counts() string {
	return fmt.Sprintf("%d processes, %d mounts, %d network namespaces, %d cgroups", len(f.processes), len(f.mounts), len(f.namespaces), len(f.cgroups))
}

func (f footprint) String() string {
	if f.empty() {
		return f.counts()
	}
	return fmt.Sprintf("%s (%s)", f.counts(), strings.Join(f.all(), ", "))
}

// awaitNothing gives processes that are on their way out time to go.
func awaitNothing(ctx context.Context, look func() (footprint, error)) (footprint, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if f, err := look(); err != nil || f.empty() || time.Now().After(deadline) {
			return f, err
		}
		if ctx.Err() != nil {
			return footprint{}, ctx.Err()
		}
	}
}

// survey finds the processes and mounts within scope, the network namespaces
// that any process within root holds, and the cgroups made for jails. A process
// is within a directory if it works there, names it in its arguments, or prints
// to a file there, which is all that shows of a jailed VMM.
//
// Namespaces are not looked for machine-wide by number, since the kernel gives
// the number of one that has ended to the next that anyone makes.
func survey(root, scope, jails string) (f footprint, err error) {
	f.cgroups = cgroup.Existing(jails)
	if f.mounts, err = mountsWithin(scope); err != nil {
		return f, err
	}
	own, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return f, err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return f, err
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A process that ends meanwhile has none of these.
		cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		args := strings.Split(string(cmdline), "\x00")
		output, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", pid))
		within := func(dir string) bool {
			return strings.Contains(cwd, dir) || strings.Contains(string(cmdline), dir) || strings.HasPrefix(output, dir)
		}
		if within(scope) {
			f.processes = append(f.processes, fmt.Sprintf("process %d %s", pid, filepath.Base(args[0])))
		}
		if within(root) {
			f.namespaces = append(f.namespaces, namespacesOf(pid)...)
		}
	}
	slices.Sort(f.namespaces)
	f.namespaces = slices.DeleteFunc(slices.Compact(f.namespaces), func(name string) bool { return name == own })
	return f, nil
}

func mountsWithin(dir string) (mounts []string, err error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 4 && strings.HasPrefix(fields[4]+"/", escaped+"/") {
			mounts = append(mounts, "mount "+fields[4])
		}
	}
	return mounts, err
}

// namespacesOf names the network namespaces that a process keeps alive: by a
// thread, by a descriptor, or by a socket that was made inside.
func namespacesOf(pid int) (names []string) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/ns/net", pid)) // the patterns are valid
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range slices.Concat(threads, descriptors) {
		target, _ := os.Readlink(link) // it may have been closed
		if fd, err := strconv.Atoi(filepath.Base(link)); err == nil && strings.HasPrefix(target, "socket:") {
			target = socketNamespace(pid, fd)
		}
		if strings.HasPrefix(target, "net:[") {
			names = append(names, target)
		}
	}
	return names
}

// socketNamespace returns "" if the socket has gone, or the kernel will not say.
func socketNamespace(pid, fd int) string {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(process)
	socket, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(socket)
	namespace, err := unix.IoctlRetInt(socket, unix.SIOCGSKNS)
	if err != nil {
		return ""
	}
	defer unix.Close(namespace)
	name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", namespace))
	return name
}

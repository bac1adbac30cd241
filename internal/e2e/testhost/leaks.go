package testhost

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

// VMMs returns the process IDs of this host's VMMs. Seen from outside a jail,
// only the console's path tells whose it is.
func (h *Host) VMMs() []int {
	return processes(func(proc string) bool {
		console, _ := os.Readlink(proc + "/fd/1")
		return strings.HasPrefix(console, filepath.Join(h.DataDir, "jails"))
	})
}

// Pagers returns the process ID of this host's pager, if it has one.
func (h *Host) Pagers() []int { return h.daemons("pager") }

// daemons finds this host's hostd processes, of any release, whose arguments start with command.
func (h *Host) daemons(command string) []int {
	return processes(func(proc string) bool {
		argv, _ := os.ReadFile(proc + "/cmdline")
		program, args, _ := strings.Cut(string(argv), "\x00")
		return filepath.Base(program) == "hostd" && strings.HasPrefix(args, command) && strings.Contains(args, h.DataDir)
	})
}

// Traces lists all that VMs have on this host: processes, mounts, jails,
// cgroups, volumes, and the network namespaces that hostd holds.
func (h *Host) Traces() []string {
	var traces []string
	for _, pid := range h.VMMs() {
		traces = append(traces, fmt.Sprint("VMM ", pid))
	}
	traces = append(traces, mountsUnder(filepath.Join(h.DataDir, "jails"))...)
	jails, _ := filepath.Glob(filepath.Join(h.DataDir, "jails/*/*"))
	traces = slices.Concat(traces, jails, cgroup.Existing(filepath.Join(h.DataDir, "jails")))
	_ = filepath.WalkDir(filepath.Join(h.DataDir, "pager"), func(path string, _ os.DirEntry, _ error) error {
		if strings.Contains(filepath.Base(path), "exe_") {
			traces = append(traces, path)
		}
		return nil
	})
	return append(traces, h.namespaces()...)
}

// namespaces finds hostd's handles on other network namespaces.
func (h *Host) namespaces() (held []string) {
	own, _ := os.Readlink("/proc/self/ns/net")
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", h.PID()))
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/ns/net", h.PID()))
	for _, link := range append(links, threads...) {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "net:") && target != own {
			held = append(held, target)
		}
	}
	return held
}

// awaitNothing returns what still runs or is mounted, once processes have
// had time to finish exiting.
func (h *Host) awaitNothing() (left []string) {
	for deadline := time.Now().Add(Patience); ; time.Sleep(20 * time.Millisecond) {
		left = append(mountsUnder(h.DataDir), cgroup.Existing(filepath.Join(h.DataDir, "jails"))...)
		for _, pid := range slices.Concat(h.daemons(""), h.VMMs()) {
			left = append(left, fmt.Sprint("process ", pid))
		}
		if len(left) == 0 || time.Now().After(deadline) {
			return left
		}
	}
}

func processes(match func(proc string) bool) (pids []int) {
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		if pid, err := strconv.Atoi(filepath.Base(proc)); err == nil && match(proc) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func mountsUnder(dir string) (mounts []string) {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(table)) {
		if point := strings.ReplaceAll(strings.Fields(line)[4], `\040`, " "); strings.HasPrefix(point, dir) {
			mounts = append(mounts, "mount "+point)
		}
	}
	return mounts
}

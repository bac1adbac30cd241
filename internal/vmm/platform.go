package vmm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Platform is what decides whether a snapshot can run on a host.
type Platform struct {
	VMM     string `json:"vmm"`
	Version string `json:"version"`
	CPU     string `json:"cpu"`
}

// Probe describes this host's platform. The VMM's version is the first group
// of pattern in what cmd prints.
func Probe(name string, cmd *exec.Cmd, pattern *regexp.Regexp) (Platform, error) {
	out, err := cmd.Output()
	if err != nil {
		return Platform{}, fmt.Errorf("run %s: %w", cmd, err)
	}
	match := pattern.FindSubmatch(out)
	if match == nil {
		return Platform{}, fmt.Errorf("%s is not %s: it printed %.80q for its version", cmd.Path, name, out)
	}
	cpu, err := hostCPU()
	return Platform{VMM: name, Version: string(match[1]), CPU: cpu}, err
}

// CanRun says why a snapshot taken on a platform cannot run on driver, in
// words that follow the snapshot's name. It returns nil if it can.
func CanRun(driver Driver, taken Platform) error {
	own := driver.Platform()
	switch {
	case taken.VMM != own.VMM || !driver.Reads(taken.Version):
		return fmt.Errorf("was taken by %s %s, and this host runs %s %s: restore it on a host with %[1]s %[2]s",
			taken.VMM, taken.Version, own.VMM, own.Version)
	case taken.CPU != own.CPU:
		return fmt.Errorf("was taken on the CPU %q, and this host has %q: restore it on a host with the same CPU", taken.CPU, own.CPU)
	}
	return nil
}

// hostCPU names this host's processor model.
func hostCPU() (string, error) {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", err
	}
	first, _, _ := strings.Cut(string(info), "\n\n")
	fields := map[string]string{}
	for line := range strings.Lines(first) {
		name, value, _ := strings.Cut(line, ":")
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	if fields["vendor_id"] == "" {
		return "", errors.New("/proc/cpuinfo names no processor vendor")
	}
	return fields["vendor_id"] + " family " + fields["cpu family"] + " model " + fields["model"], nil
}

// HostMemory returns the size of this host's memory in bytes.
func HostMemory() (int64, error) {
	var info syscall.Sysinfo_t
	err := syscall.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit), err
}

// AtLeast reports whether a VMM's version is a release's, or a later one's.
func AtLeast(version, release string) bool {
	return slices.Compare(numbers(version), numbers(release)) >= 0
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // one with a suffix, as in "0-dev", counts as 0
		parts = append(parts, number)
	}
	return parts
}

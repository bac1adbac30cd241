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
	// Features is the processor's optional instructions, separated by spaces, and Kernel
	// the series of the host's kernel, as in "6.1". Both are empty under emulation, where
	// a guest meets neither, and in snapshots from before they were recorded.
	Features string `json:"features,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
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
	cpu, err := hostProcessor()
	return Platform{VMM: name, Version: string(match[1]), CPU: cpu.model}, err
}

// ProbeKVM is Probe for a VMM whose guests run on the host's own processor.
func ProbeKVM(name string, cmd *exec.Cmd, pattern *regexp.Regexp) (Platform, error) {
	platform, err := Probe(name, cmd, pattern)
	if err != nil {
		return Platform{}, err
	}
	cpu, cpuErr := hostProcessor()
	release, kernelErr := os.ReadFile("/proc/sys/kernel/osrelease")
	platform.Features, platform.Kernel = cpu.features, seriesPattern.FindString(string(release))
	return platform, errors.Join(cpuErr, kernelErr)
}

// seriesPattern leaves out a kernel's patch level, so that fixes can be installed and withdrawn freely.
var seriesPattern = regexp.MustCompile(`^\d+\.\d+`)

// CanRun says why a snapshot taken on a platform cannot run on driver, in
// words that follow the snapshot's name. It returns nil if it can.
func CanRun(driver Driver, taken Platform) error {
	own := driver.Platform()
	// A guest keeps the features that it booted with, so a host may have more.
	lacking := slices.DeleteFunc(strings.Fields(taken.Features), func(feature string) bool {
		return slices.Contains(strings.Fields(own.Features), feature)
	})
	switch {
	case taken.VMM != own.VMM || !driver.Reads(taken.Version):
		return fmt.Errorf("was taken by %s %s, and this host runs %s %s: restore it on a host with %[1]s %[2]s",
			taken.VMM, taken.Version, own.VMM, own.Version)
	case taken.CPU != own.CPU:
		return fmt.Errorf("was taken on the CPU %q, and this host has %q: restore it on a host with the same CPU", taken.CPU, own.CPU)
	case len(lacking) > 0:
		return fmt.Errorf("was taken on a CPU with %s, which this host's lacks: restore it on a host with the same CPU", strings.Join(lacking, ", "))
	case taken.Kernel != "" && !AtLeast(own.Kernel, taken.Kernel):
		return fmt.Errorf("was taken on a host with Linux %s, and this host has %s, whose KVM may not load it: restore it on a host with Linux %[1]s or later",
			taken.Kernel, own.Kernel)
	}
	return nil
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

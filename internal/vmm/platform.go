package vmm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Probe describes this host's platform. The VMM's version is the first group
// of pattern in what cmd prints.
func Probe(name string, cmd *exec.Cmd, pattern *regexp.Regexp) (snapshot.Platform, error) {
	out, err := cmd.Output()
	if err != nil {
		return snapshot.Platform{}, fmt.Errorf("run %s: %w", cmd, err)
	}
	match := pattern.FindSubmatch(out)
	if match == nil {
		return snapshot.Platform{}, fmt.Errorf("%s is not %s: it printed %.80q for its version", cmd.Path, name, out)
	}
	cpu, err := hostProcessor()
	return snapshot.Platform{VMM: name, Version: string(match[1]), CPU: cpu.model}, err
}

// ProbeKVM is Probe for a VMM whose guests run on the host's own processor.
func ProbeKVM(name string, cmd *exec.Cmd, pattern *regexp.Regexp) (snapshot.Platform, error) {
	platform, err := Probe(name, cmd, pattern)
	if err != nil {
		return snapshot.Platform{}, err
	}
	cpu, cpuErr := hostProcessor()
	release, kernelErr := os.ReadFile("/proc/sys/kernel/osrelease")
	platform.Features, platform.Kernel = cpu.features, seriesPattern.FindString(string(release))
	return platform, errors.Join(cpuErr, kernelErr)
}

// seriesPattern leaves out a kernel's patch level, so that fixes can be installed and withdrawn freely.
var seriesPattern = regexp.MustCompile(`^\d+\.\d+`)

// HostMemory returns the size of this host's memory in bytes.
func HostMemory() (int64, error) {
	var info syscall.Sysinfo_t
	err := syscall.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit), err
}

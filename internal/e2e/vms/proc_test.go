package vms

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

// proc is a VMM, as /proc shows it.
type proc int

func (p proc) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

func (p proc) read(t *testing.T, name string) string {
	return string(testhost.Must(os.ReadFile(p.path(name)))(t))
}

func (p proc) uid(t *testing.T) int {
	return testhost.Must(strconv.Atoi(strings.Fields(p.threads(t)[0]["Uid"])[0]))(t)
}

func (p proc) jailRoot(t *testing.T) string {
	return filepath.Join(testhost.Must(os.Readlink(p.path("fd/1")))(t), "../../root")
}

// threads returns the status of each thread. KVM's own workers are the kernel's.
func (p proc) threads(t *testing.T) (threads []map[string]string) {
	for _, path := range testhost.Must(filepath.Glob(p.path("task/*/status")))(t) {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue
		}
		status := map[string]string{}
		for line := range strings.Lines(string(text)) {
			name, value, _ := strings.Cut(line, ":")
			status[name] = strings.Join(strings.Fields(value), " ")
		}
		if !strings.HasPrefix(status["Name"], "kvm-") {
			threads = append(threads, status)
		}
	}
	if len(threads) == 0 {
		t.Fatalf("process %d has no threads", p)
	}
	return threads
}

// cgroupFile finds whichever of some files the process's cgroup has, as v1 and v2 name them differently.
func (p proc) cgroupFile(t *testing.T, h *testhost.Host, names ...string) string {
	for _, dir := range cgroup.Existing(filepath.Join(h.DataDir, "jails")) {
		if members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")); string(members) != fmt.Sprintln(int(p)) {
			continue
		}
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name)
			}
		}
	}
	t.Fatalf("process %d is not alone in a cgroup with one of %q: see what `hostd doctor` says", p, names)
	return ""
}

// cgroup returns the first word of that file.
func (p proc) cgroup(t *testing.T, h *testhost.Host, names ...string) string {
	return strings.Fields(string(testhost.Must(os.ReadFile(p.cgroupFile(t, h, names...)))(t)))[0]
}

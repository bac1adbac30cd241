package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// workloadCgroup is where the agent sees the workload's cgroup. The workload
// sees it at cgroupRoot.
const workloadCgroup = cgroupRoot + "/workload"

func setCgroup(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
}

// makeWorkloadCgroup gives it every controller, since container runtimes ask for them all.
func makeWorkloadCgroup() error {
	controllers, err := os.ReadFile(cgroupRoot + "/cgroup.controllers")
	if err != nil {
		return err
	}
	var enable string
	for name := range strings.FieldsSeq(string(controllers)) {
		enable += "+" + name + " "
	}
	return errors.Join(setCgroup(cgroupRoot, "cgroup.subtree_control", enable), os.Mkdir(workloadCgroup, 0o755))
}

// limitWorkload keeps back enough memory, processes and processor time for the
// agent and the kernel, whatever the workload does.
func limitWorkload() error {
	availableKiB, memoryErr := readNumber("/proc/meminfo", "MemAvailable:")
	threads, threadsErr := readNumber("/proc/sys/kernel/threads-max", "")
	pids, pidsErr := readNumber("/proc/sys/kernel/pid_max", "")
	if err := errors.Join(memoryErr, threadsErr, pidsErr); err != nil {
		return err
	}
	available := availableKiB << 10
	memory := available - (16<<20 + available/64)
	for _, limit := range [][2]string{
		{"memory.max", strconv.FormatInt(memory, 10)},
		{"pids.max", strconv.FormatInt(min(threads, pids)*3/4, 10)},
		// The agent stands still until a new command's exec, so that must not
		// queue behind each process of another command.
		{"cgroup.subtree_control", "+cpu"},
	} {
		// A kernel may have been built without the controller, and then has no such file.
		if err := setCgroup(workloadCgroup, limit[0], limit[1]); err != nil {
			fmt.Fprintf(os.Stderr, "cairn-guest: the workload can starve the agent: %v\n", err)
		}
	}
	// A full /dev/shm must leave room for the command that empties it.
	return mount("", "/dev/shm", "", unix.MS_REMOUNT|plainMount, fmt.Sprintf("size=%d", memory*7/8))
}

// readNumber returns the number that follows label in a file.
func readNumber(path, label string) (number int64, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), label)
	if _, err := fmt.Sscan(rest, &number); err != nil {
		return 0, fmt.Errorf("read %s: %w", path, err)
	}
	return number, nil
}

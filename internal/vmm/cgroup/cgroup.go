// Package cgroup limits a VMM's memory, processor time and threads, on cgroup
// v2 or v1. On v1 a group lies below hostd's own, whose limits also apply.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Group is one VM's directory in each hierarchy. Whoever keeps it before
// calling Create can Remove it after any crash.
type Group []Dir

// Dir is a group in one hierarchy.
type Dir struct {
	Path        string   `json:"path"`
	Controllers []string `json:"controllers"`
	Unified     bool     `json:"unified,omitempty"`
}

// Limits is what a group's processes may use together.
type Limits struct {
	MemoryMiB int64
	CPUs      int
	Threads   int
}

// period is the kernel's default, in microseconds, over which it counts processor time.
const period = 100_000

type setting struct {
	controller, file string
	value            int64
	// tolerate is an error that leaves the group limited all the same.
	tolerate error
}

func (l Limits) settings(unified bool) []setting {
	memory, quota, threads := l.MemoryMiB<<20, int64(l.CPUs)*period, setting{"pids", "pids.max", int64(l.Threads), nil}
	if unified {
		return []setting{
			{"memory", "memory.max", memory, nil},
			{"memory", "memory.swap.max", memory, fs.ErrNotExist},
			{"cpu", "cpu.max", quota, nil},
			threads,
		}
	}
	return []setting{
		{"memory", "memory.limit_in_bytes", memory, nil},
		{"memory", "memory.memsw.limit_in_bytes", 2 * memory, fs.ErrNotExist},
		{"cpu", "cpu.cfs_quota_us", quota, unix.EINVAL}, // the parent's quota is lower
		threads,
	}
}

// Create makes the group, with no process in it and no limits.
func (g Group) Create() error {
	for _, dir := range g {
		if err := dir.make(); err != nil {
			return fmt.Errorf("make the VM's cgroup: %w", err)
		}
	}
	return nil
}

// Limit sets the limits of a group that has none.
func (g Group) Limit(limits Limits) error {
	for _, dir := range g {
		for _, s := range limits.settings(dir.Unified) {
			if !slices.Contains(dir.Controllers, s.controller) {
				continue
			}
			if err := write(dir.Path, s.file, strconv.FormatInt(s.value, 10)); err != nil && !errors.Is(err, s.tolerate) {
				return fmt.Errorf("limit the VM's cgroup: %w", err)
			}
		}
	}
	return nil
}

func (d Dir) make() error {
	if !d.Unified {
		return os.Mkdir(d.Path, 0o755)
	}
	parent, enable := filepath.Dir(d.Path), "+"+strings.Join(d.Controllers, " +")
	if err := write(filepath.Dir(parent), "cgroup.subtree_control", enable); err != nil {
		return err
	}
	// Any hostd removes the parent when it is empty, perhaps at this moment.
	var err error
	for range 10 {
		err = os.MkdirAll(d.Path, 0o755)
		if err == nil {
			return write(parent, "cgroup.subtree_control", enable)
		}
	}
	return err
}

// Start starts cmd, whose SysProcAttr must be set, already inside the group.
// Moving it there afterwards would also take a machine-wide lock, and milliseconds.
func (g Group) Start(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, dir := range g {
		if dir.Unified {
			handle, err := os.Open(dir.Path)
			if err != nil {
				return err
			}
			defer handle.Close()
			cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(handle.Fd())
			continue
		}
		// On v1 a child is born in the group of the thread that starts it.
		const thisThread = "0"
		if err := write(dir.Path, "tasks", thisThread); err != nil {
			return err
		}
		defer func() {
			if write(filepath.Dir(dir.Path), "tasks", thisThread) != nil {
				runtime.LockOSThread() // so that it ends with its goroutine
			}
		}()
	}
	return cmd.Start()
}

// Remove kills whatever is still in the group, and removes what there is of it.
func (g Group) Remove() (err error) {
	for _, dir := range g {
		err = errors.Join(err, dir.remove())
	}
	return err
}

func (d Dir) remove() error {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		err := unix.Rmdir(d.Path)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			break
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return &fs.PathError{Op: "remove the cgroup", Path: d.Path, Err: err}
		}
		for _, word := range words(d.Path, "cgroup.procs") {
			if pid, _ := strconv.Atoi(word); pid > 0 && pid != os.Getpid() {
				_ = unix.Kill(pid, unix.SIGKILL) // it may have exited
			}
		}
	}
	if d.Unified {
		_ = unix.Rmdir(filepath.Dir(d.Path)) // it stays while it has other VMs
	}
	return nil
}

func write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

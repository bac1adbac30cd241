package step

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// settle leaves the guest as a boot from its disk would find it, so that a step
// does the same whether or not the one before it came from the cache.
func settle() (err error) {
	// It reaches every process but this one and the agent, so on a host it would be a disaster.
	if init, _ := os.ReadFile("/proc/1/cmdline"); !strings.HasPrefix(string(init), "/init\x00") || os.Getppid() != 1 {
		return errors.New("only a build can end a guest's processes")
	}
	for othersRun() {
		_ = unix.Kill(-1, unix.SIGKILL) // they may just have gone
		time.Sleep(10 * time.Millisecond)
	}
	shared, _ := filepath.Glob("/dev/shm/*") // the pattern is valid
	for _, name := range append(shared, "/dev/pipes") {
		err = errors.Join(err, os.RemoveAll(name))
	}
	return err
}

// othersRun looks at the workload's cgroups, which leave out the kernel's threads.
func othersRun() (found bool) {
	own := strconv.Itoa(os.Getpid())
	// A cgroup that cannot be read has just been removed.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			members, _ := os.ReadFile(filepath.Join(name, "cgroup.procs"))
			for pid := range strings.FieldsSeq(string(members)) {
				found = found || pid != own && pid != "1"
			}
		}
		return nil
	})
	return found
}

package jail

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// maxMemory is what each process in a jail may allocate. A cgroup would also
// count the files that it writes to a tmpfs.
const maxMemory = 1 << 30

// capabilities make any file that an image can hold. The last two build the jail, and the last also
// sets and reads trusted.* and security.* attributes. The system call filter denies their other uses.
var capabilities = []uintptr{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_MKNOD, unix.CAP_SETFCAP,
	unix.CAP_SYS_CHROOT, unix.CAP_SYS_ADMIN,
}

// limitCapabilities limits the programs that the calling thread starts.
func limitCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if slices.Contains(capabilities, capability) {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // the kernel has no more
			break
		}
		if err != nil {
			return fmt.Errorf("give up capabilities, which needs root with CAP_SETPCAP: %w", err)
		}
	}
	// Inheritable ones would pass by the bounding set.
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

// limitMemory counts from what is mapped already, which is far more under the race detector.
func limitMemory() error {
	counts, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var other, dataPages uint64
	if _, err := fmt.Sscan(string(counts), &other, &other, &other, &other, &other, &dataPages); err != nil {
		return fmt.Errorf("read /proc/self/statm: %w", err)
	}
	limit := dataPages*uint64(os.Getpagesize()) + maxMemory
	return os.NewSyscallError("setrlimit", errors.Join(
		unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
	))
}

package agent

import (
	"bytes"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// vitals remembers the kernel's counts, so that each event is reported once.
type vitals struct {
	mu                     sync.Mutex
	oomKills, refusedForks int64
	// buffer is used again for each file, since whatever the agent allocates ends up in snapshots.
	buffer [256]byte
}

func (v *vitals) take() (out guest.Vitals) {
	v.mu.Lock()
	defer v.mu.Unlock()
	oomKills, refusedForks := v.number("memory.events", "oom_kill "), v.number("pids.events", "max ")
	if oomKills > v.oomKills {
		out |= guest.OutOfMemory
	}
	most := v.number("pids.max", "")
	// Each process takes memory, so a fork bomb often runs out of that well before the limit.
	if out&guest.OutOfMemory != 0 {
		most /= 4
	}
	if refusedForks > v.refusedForks || most > 0 && v.number("pids.current", "") >= most {
		out |= guest.OutOfProcesses
	}
	v.oomKills, v.refusedForks = oomKills, refusedForks

	// ext4 can refuse a write with a few blocks still free.
	const leastBytes = 1 << 20
	var disk unix.Statfs_t
	if unix.Statfs("/", &disk) == nil && (disk.Bavail*uint64(disk.Bsize) < leastBytes || disk.Ffree == 0) {
		out |= guest.OutOfDisk
	}
	return out
}

// number returns what follows label in one of the workload's files. It is 0 if
// there is no such file, or no limit.
func (v *vitals) number(file, label string) int64 {
	fd, err := unix.Open(workloadCgroup+"/"+file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	size, _ := unix.Read(fd, v.buffer[:])
	for line := range bytes.Lines(v.buffer[:max(0, size)]) {
		if digits, found := bytes.CutPrefix(line, []byte(label)); found {
			n, _ := strconv.ParseInt(string(bytes.TrimSpace(digits)), 10, 64)
			return n
		}
	}
	return 0
}

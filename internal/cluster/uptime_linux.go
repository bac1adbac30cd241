package cluster

import (
	"time"

	"golang.org/x/sys/unix"
)

// uptime counts on while the machine is suspended, which Go's own clock does not.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that can run hostd has this clock
	return time.Duration(now.Nano())
}

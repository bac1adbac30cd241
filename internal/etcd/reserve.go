package etcd

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	reserveBytes    = 32 << 20
	reserveInterval = 10 * time.Second
)

// keepReserve holds disk space beyond the end of a member's database until ctx
// ends. etcd exits the process when a write to that file fails, and hostd must
// outlive a full disk to report it and to collect. The log allocates its own space ahead.
func keepReserve(ctx context.Context, dir string) {
	for ticks := time.Tick(reserveInterval); ; {
		// The file is opened each time, since defragmenting replaces it.
		if db, err := os.OpenFile(databasePath(dir), os.O_WRONLY, 0); err == nil {
			if info, err := db.Stat(); err == nil {
				// If the disk is full already, what was reserved earlier stays.
				_ = unix.Fallocate(int(db.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, info.Size()+reserveBytes)
			}
			db.Close()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

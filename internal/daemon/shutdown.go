package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Shutdown suspends every session of a data directory, stops all of its
// processes and unmounts. It returns how many sessions it suspended. If one
// cannot be suspended, that VM and the pager are left running.
//
// It stops `hostd serve` and takes its place, so it works the same way
// whether or not one was running.
func Shutdown(ctx context.Context, dataDir string, log *slog.Logger) (int, error) {
	config := Config{DataDir: dataDir}
	if err := errors.Join(hostsetup.Supported(), config.absolute()); err != nil {
		return 0, err
	}
	record, found, err := loadHost(config.DataDir)
	if err != nil {
		return 0, err
	}
	if !found {
		return 0, fmt.Errorf("no hostd has used %s: pass the --data-dir that `hostd serve` was given", config.DataDir)
	}
	lock, err := takeOver(ctx, config.DataDir)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	record.Config.noPools = true
	d, err := open(ctx, record, log)
	if err != nil {
		return 0, err
	}
	if d.peers != nil {
		d.peers.Close() // so that no other host places a session here
	}
	suspended, err := d.Failover.SuspendAll(ctx)
	d.close()
	if err != nil {
		return suspended, fmt.Errorf("%w\nthe pager was left running: mend the cause, or start `hostd serve` and purge the session, then shut down again", err)
	}
	return suspended, d.pager.Shutdown(ctx)
}

// takeOver locks a data directory, having asked its holder to stop.
func takeOver(ctx context.Context, dataDir string) (lock *os.File, err error) {
	asked := 0
	err = vmm.Poll(ctx, func() (bool, error) {
		lock, err = lockDataDir(dataDir)
		holder, held := errors.AsType[*lockedError](err)
		if !held {
			return true, err
		}
		if holder.pid <= 0 {
			return false, fmt.Errorf("a hostd in another PID namespace is using %s: stop it there", dataDir)
		}
		if holder.pid != asked {
			asked = holder.pid
			_ = unix.Kill(holder.pid, unix.SIGTERM) // it may be exiting already
		}
		return false, nil
	})
	return lock, err
}

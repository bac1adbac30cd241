package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

const pagerCheckInterval = time.Second

// supervisePager replaces a pager that dies or hangs. Its VMs cannot go on, but their
// disks can be saved, and new ones can start.
func (d *daemon) supervisePager(ctx context.Context, config Config) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	d.undo = append(d.undo, watching.Wait, stop)
	announced := d.announceKeys(ctx, config) == nil
	watching.Go(func() {
		for ticks := time.Tick(pagerCheckInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			err := checkPager(ctx, d.pager, func(hung bool) {
				if hung {
					d.Log.Error("the pager is not answering: it will be replaced unless it recovers")
				}
				d.Executions.PagerHung(hung)
			})
			if err == nil && !announced {
				announced = d.announceKeys(ctx, config) == nil
			}
			if !errors.Is(err, pager.ErrNotRunning) {
				if err != nil && ctx.Err() == nil {
					d.Log.Error("check the pager", "error", err)
				}
				continue
			}
			d.Log.Error("the pager has died: starting another", "cause", err, "log", config.path("pager.log"))
			if err := startPager(ctx, config, d.pager); err != nil {
				d.Log.Error("start the pager", "error", err)
				continue
			}
			d.Executions.PagerReplaced()
			announced = false
		}
	})
}

var errPagerHung = errors.New("the pager is not answering")

// checkPager is Ping, except that it kills a pager that stays silent, and then
// fails with pager.ErrNotRunning. Nothing else would free those who wait on its
// files. hung is told when a silence has become notable, and when it is over.
func checkPager(ctx context.Context, client *pager.Client, hung func(bool)) error {
	glance, cancel := context.WithTimeout(ctx, pagerCheckInterval)
	defer cancel()
	if err := client.Ping(glance); err == nil || glance.Err() == nil {
		return err
	}
	finding, cancel := context.WithTimeout(ctx, vmm.HangTimeout)
	defer cancel()
	pid, err := client.PID(finding)
	if err != nil || pid == 0 {
		return errors.Join(fmt.Errorf("%w, and its process cannot be found: end `hostd pager` by hand", errPagerHung), err)
	}
	process, _ := os.FindProcess(pid) // it cannot fail on Linux
	defer process.Release()           //nolint:errcheck // nor can this
	ping := func(limit time.Duration) error {
		ctx, cancel := vmm.Patient(ctx, pid, limit, errPagerHung)
		defer cancel()
		err := client.Ping(ctx)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	if err := ping(vmm.HangTimeout / 4); !errors.Is(err, errPagerHung) {
		return err
	}
	hung(true)
	defer hung(false)
	if err := ping(2 * vmm.HangTimeout); !errors.Is(err, errPagerHung) {
		return err
	}
	_ = process.Kill() // it may have exited
	// Another can start only once this one has let go of its directory.
	exiting, cancel := context.WithTimeoutCause(ctx, vmm.HangTimeout, fmt.Errorf("%w, and its process %d does not exit when killed", errPagerHung, pid))
	defer cancel()
	if err := vmm.Poll(exiting, func() (bool, error) { return errors.Is(client.Ping(exiting), pager.ErrNotRunning), nil }); err != nil {
		return err
	}
	return errors.Join(client.Shutdown(exiting), fmt.Errorf("%w: it hung, and was killed", pager.ErrNotRunning))
}

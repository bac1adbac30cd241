package vmm

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// HangTimeout is how long a guest or a VMM may leave a call unanswered, as
// Patient counts time. Every other wait for a hang is a multiple of it, and
// tests shorten them all with CAIRN_TEST_HANG_TIMEOUT.
var HangTimeout = func() time.Duration {
	shortened, _ := time.ParseDuration(os.Getenv("CAIRN_TEST_HANG_TIMEOUT")) // it is normally unset
	return cmp.Or(max(0, shortened), time.Minute)
}()

// leastShare is how much of a delay that is the host's fault counts all the
// same. A guest can cause such delays, and must not gain endless time by them.
const leastShare = 0.1

// Patient returns a context that ends, with cause, once a process has had limit
// in which to run. Time that it spends waiting for a processor, a disk or the
// pager counts for a tenth, so that a slow host is not taken for a hang.
func Patient(ctx context.Context, pid int, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	return countDown(ctx, pid, limit, cause, func(_ context.Context, p progress) (float64, error) { return p.share(), nil })
}

// Patient is that function for the machine's VMM. It also allows for a guest
// that is fetching its memory, which under KVM blocks none of the VMM's threads.
// If the guest is stalled on the store or on a full disk, the context ends with that cause.
func (m *Machine) Patient(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	var fetched int64
	return countDown(ctx, m.PID(), limit, cause, func(ctx context.Context, p progress) (float64, error) {
		asking, cancel := context.WithTimeout(ctx, p.step)
		defer cancel()
		before := fetched
		stats, err := m.host.Pager.Stats(asking, m.volume(FileMemory))
		fetched = stats.ReadBytes
		if err != nil || fetched != before {
			return leastShare, nil
		}
		return p.share(), m.Ready(ctx)
	})
}

// whileWorking is for a call that may rightly take long. It counts only the
// time in which the VMM neither runs nor waits for the host.
func (m *Machine) whileWorking(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	return countDown(ctx, m.PID(), HangTimeout, cause, func(_ context.Context, p progress) (float64, error) {
		if p.ran || p.blocked {
			return 0, nil
		}
		return 1, nil
	})
}

// countDown looks at the process only once a tenth of limit has passed, so a prompt call costs nothing.
func countDown(ctx context.Context, pid int, limit time.Duration, cause error, share func(context.Context, progress) (float64, error)) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		step, seen := limit/10, threads{}
		for left := limit; left > 0; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(step):
			}
			counted, err := share(ctx, seen.look(pid, step))
			if err != nil {
				cancel(err)
				return
			}
			left -= time.Duration(counted * float64(step))
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}

// progress is what a process did in one step.
type progress struct {
	step time.Duration
	// queued is the longest that any of its threads waited for a processor.
	queued       time.Duration
	ran, blocked bool
}

func (p progress) share() float64 {
	if p.blocked {
		return leastShare
	}
	return max(leastShare, 1-float64(p.queued)/float64(p.step))
}

// threads is the scheduler's counts at the last look, by thread ID.
type threads map[int]procfs.ProcSchedstat

func (seen threads) look(pid int, step time.Duration) progress {
	p := progress{step: step}
	all, _ := procfs.AllThreads(pid) // one that has exited does nothing
	for _, thread := range all {
		stat, err := thread.Stat()
		if err != nil {
			continue
		}
		// A kernel may have neither of these.
		now, _ := thread.Schedstat()
		waitsIn, _ := thread.Wchan()
		before := seen[thread.PID]
		seen[thread.PID] = now
		p.queued = max(p.queued, time.Duration(now.WaitingNanoseconds-before.WaitingNanoseconds))
		p.ran = p.ran || stat.State == "R" || now.RunningNanoseconds != before.RunningNanoseconds
		p.blocked = p.blocked || stat.State == "D" || strings.HasPrefix(waitsIn, "request_wait_answer") // in FUSE
	}
	return p
}

// Await returns once call has, or ctx has ended. It is for calls on the pager's
// files, which nothing can interrupt.
func Await(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

package agent

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Go's scheduler is made for a machine on which timers, signals and new threads
// are cheap. In a guest that has just been restored or paused, they are not.

// noSignals keeps Go from preempting goroutines by signal. Nothing here computes for long.
const noSignals = "asyncpreemptoff=1"

// avoidSignals starts the agent again with noSignals, which Go reads only as it starts.
func avoidSignals() error {
	if os.Getenv("GODEBUG") == noSignals {
		return nil
	}
	return os.NewSyscallError("exec", unix.Exec(os.Args[0], os.Args, []string{"GODEBUG=" + noSignals}))
}

// makeSpareThreads leaves idle threads for the goroutines of a restore's first calls.
func makeSpareThreads() error {
	const spare = 4
	var locked, ended sync.WaitGroup
	locked.Add(spare)
	for range spare {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
	return nil
}

// A thread's timer slack is how late the kernel may end its sleeps. While any
// goroutine is busy, Go's monitor thread sleeps for 20 µs at a time. Each of those
// timers is an exit from the VM, and together they can outweigh a whole call.
const (
	agentSlack = 5 * time.Millisecond
	usualSlack = 50 * time.Microsecond
)

// relaxTimers applies to every thread of the agent, and to those that they start.
func relaxTimers() error {
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(agentSlack), 0); errno != 0 {
		return fmt.Errorf("set the timer slack: %w", errno)
	}
	return nil
}

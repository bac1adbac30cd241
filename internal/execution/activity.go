package execution

import (
	"context"
	"sync"
	"time"
)

// busyShare is how much of one processor counts as work. A server that only
// polls and ticks stays below it, even under emulation.
const busyShare = 0.05

// Activity knows when an execution was last in use. It is safe for concurrent use.
type Activity struct {
	mu      sync.Mutex
	timeout time.Duration
	users   int
	last    time.Time
	// used is the latest End. Unlike last, it says nothing of the guest's own work.
	used    time.Time
	pausing bool
	// announced is the value of last at which the observer was told that it is idle.
	announced time.Time
	// retimed wakes the watcher when the time-out changes.
	retimed chan struct{}
}

// NewActivity returns that of an execution which has just been used.
func NewActivity() *Activity { return &Activity{last: time.Now(), retimed: make(chan struct{}, 1)} }

// SetTimeout says how long the execution must be unused to count as idle. 0 means never.
func (a *Activity) SetTimeout(timeout time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timeout == timeout {
		return
	}
	// Work has not been looked for while there was no time-out, so the watcher must look first.
	a.timeout, a.announced = timeout, time.Time{}
	select {
	case a.retimed <- struct{}{}:
	default:
	}
}

// Begin keeps the execution awake until End. It fails if an idle pause has begun.
func (a *Activity) Begin() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.pausing {
		a.users++
	}
	return !a.pausing
}

// End follows a Begin that succeeded.
func (a *Activity) End() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users--
	a.used = time.Now()
	a.note(a.used)
}

// LastUsed returns when the execution last had a user, which is now if it has one.
func (a *Activity) LastUsed() time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.users > 0 {
		return time.Now()
	}
	return a.used
}

func (a *Activity) note(at time.Time) {
	if at.After(a.last) {
		a.last = at
	}
}

// Observe takes the time at which the guest was last seen at work. It reports
// whether the execution has just become idle.
func (a *Activity) Observe(worked time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.note(worked)
	if a.idle() || a.timeout == 0 || a.users > 0 || time.Since(a.last) < a.timeout {
		return false
	}
	a.announced = a.last
	return true
}

// Idle reports whether Observe has found the execution idle, and nothing has used it since.
func (a *Activity) Idle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.idle()
}

func (a *Activity) idle() bool { return a.users == 0 && a.announced.Equal(a.last) }

// BeginPause is Idle, but if that is true it turns users away until EndPause.
func (a *Activity) BeginPause() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pausing = a.idle()
	return a.pausing
}

// EndPause gives the execution a whole time-out before the next pause, and delay more.
func (a *Activity) EndPause(delay time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pausing = false
	a.note(time.Now().Add(delay))
}

// nextLook fires when the guest should next be asked what it is doing. With no time-out, that is never.
func (a *Activity) nextLook() <-chan time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timeout == 0 {
		return nil
	}
	return time.After(min(max(a.timeout/4, 250*time.Millisecond), 10*time.Second))
}

// watchActivity tells the observer each time that the guest becomes idle, and returns when the execution ends.
func (v *VM) watchActivity() {
	v.activity.Observe(time.Now())
	var cpu time.Duration
	for sampled := time.Now(); ; {
		select {
		case <-v.ctx.Done():
			return
		case <-v.activity.retimed:
			continue
		case <-v.activity.nextLook():
		}
		if v.paused.Load() {
			continue
		}
		asking, cancel := context.WithTimeout(v.ctx, agentTimeout)
		now, err := v.Agent.Activity(asking)
		cancel()
		worked := v.port.LastActive()
		// A guest that cannot say is not taken for idle.
		if err != nil || now.Commands > 0 || float64(now.CPU-cpu) > busyShare*float64(time.Since(sampled)) {
			worked = time.Now()
		}
		cpu, sampled = now.CPU, time.Now()
		if v.activity.Observe(worked) {
			v.observer.Changed()
		}
	}
}

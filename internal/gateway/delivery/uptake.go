package delivery

import (
	"net"
	"time"
)

// Uptake tells whether a guest has had what was written to a connection that goes on
// being used. The rule is that for an answer: it has closed cleanly, or has run for
// two seconds since it acknowledged everything. It is not safe for concurrent use.
type Uptake struct {
	Conn *net.TCPConn

	pending, acknowledged bool
	// since is the last time at which the guest is known not to have had it all.
	since time.Time
}

// Wrote follows each write that the guest must have.
func (u *Uptake) Wrote() { u.pending, u.acknowledged, u.since = true, false, time.Now() }

// Look notes an acknowledgement. Call it before any other write, which would hide one.
func (u *Uptake) Look() {
	if !u.pending || u.acknowledged {
		return
	}
	guest := peerOf(u.Conn)
	u.acknowledged = !guest.behind
	lacked := time.Now()
	if u.acknowledged {
		lacked = lacked.Add(-guest.silence) // a slow reader keeps the end waiting in the kernel
	}
	if lacked.After(u.since) {
		u.since = lacked
	}
}

// Closed says that the guest has closed its side.
func (u *Uptake) Closed() {
	u.Look()
	u.pending = u.pending && !u.acknowledged
}

// Thawed says that the guest has not been running.
func (u *Uptake) Thawed() { u.since = time.Now() }

// Complete reports whether the guest has had it all, or has thrown it away.
func (u *Uptake) Complete() bool {
	if !u.pending {
		return true
	}
	u.Look()
	guest := peerOf(u.Conn)
	if guest.over && guest.behind || u.acknowledged && time.Since(u.since) >= seenAfter {
		u.pending = false
	}
	return !u.pending
}

// Over reports whether nothing more can pass, either way.
func (u *Uptake) Over() bool { return peerOf(u.Conn).over }

// Stranded reports whether a reset now would keep some of it from the guest, whose
// kernel keeps what arrived before one.
func (u *Uptake) Stranded() bool { return u.pending && !u.acknowledged && peerOf(u.Conn).unsent }

package session

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// A step is one thing that a repair does.
type step string

const (
	stepNone          step = "nothing"
	stepStopVM        step = "stop the VM"
	stepRecordCrash   step = "record the crash"
	stepRemoveRemains step = "remove what a crash left"
	stepRunOn         step = "give up the suspend"
	stepExpire        step = "expire"
	stepStart         step = "start"
	stepPause         step = "pause"
	stepDelete        step = "delete at the deadline"
	stepRest          step = "suspend or pause at the deadline"
	stepAcknowledge   step = "say that this host fences it"
	stepRecover       step = "start it after a loss"
	stepPoint         step = "take a recovery point"
)

// facts is what a host knows of a session besides its record.
type facts struct {
	hostID string
	now    time.Time
	// closing is true for a hostd that has opened only to shut down.
	closing bool
	// remains is the ID of a crashed execution whose files the host has, if any.
	remains string
	// hasVM is true if the host runs an execution of the session. The rest describe that.
	hasVM, exited, idle bool
	epoch               int64
	restAfter           time.Time
	pointDue            bool
}

// next picks the step that brings a session closer to what its record asks. It
// goes by how things stand, and not by what has just happened. It does no I/O.
func next(s *catalog.Session, f facts) step {
	mine := s.HostID == f.hostID
	switch disagreement := disagree(s, f); {
	case mine && deletionIsDue(s, f.now):
		return stepDelete
	case mine && hasExpired(s, f.now):
		return stepExpire
	case disagreement != stepNone:
		return disagreement
	case f.remains != "" && (!mine || !needsExecution(s) || s.ExecutionID != f.remains):
		return stepRemoveRemains
	case mine && needsAcknowledging(s):
		return stepAcknowledge
	case mine && s.State == starting:
		return stepStart
	case mine && s.Alive() && deadlinePassed(s, f.now) && !f.now.Before(f.restAfter):
		return stepRest
	case mine && !f.closing && recoveryIsDue(s, f.now):
		return stepRecover
	case f.idle && !s.AwaitsStore():
		return stepPause
	case f.pointDue && !s.AwaitsStore():
		return stepPoint
	}
	return stepNone
}

// disagree picks the step that makes a record and its VM agree. They may not after
// a crash, or a commit whose outcome was not learned. Pairing a snapshot with marks
// from after it would let the guest repeat what it has done, so every request takes this step first.
func disagree(s *catalog.Session, f facts) step {
	recorded := s.HostID == f.hostID && HasVM(s.State)
	switch {
	case f.hasVM && (!recorded || f.epoch != s.Epoch):
		return stepStopVM
	case recorded && (!f.hasVM || f.exited):
		return stepRecordCrash
	case recorded && s.State == suspending:
		return stepRunOn
	}
	return stepNone
}

func hasExpired(s *catalog.Session, now time.Time) bool {
	return s.TTL != "" && s.Alive() && now.Sub(s.CreatedAt) >= s.TTL.Value()
}

// needsExecution reports whether a session's execution has state that the store lacks.
func needsExecution(s *catalog.Session) bool { return HasVM(s.State) || s.Unsalvaged }

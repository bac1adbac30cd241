package api

import "time"

// Hold says that a session's write was refused with RefusedHeld, and would be again.
type Hold struct {
	Lane string `json:"lane"`
	// Method, Origin and Path are those of the write that was refused.
	Method string    `json:"method"`
	Origin string    `json:"origin"`
	Path   string    `json:"path"`
	Since  time.Time `json:"since"`
	// ActionID is the oldest of the actions that hold it.
	ActionID string `json:"action_id"`
	// Nearest is absent once that action has been seen or waived, until another write is held.
	Nearest *Difference `json:"nearest,omitempty"`
	// Detail says what is wrong, and the command that explains it.
	Detail string `json:"detail"`
}

// Mark is what one session knows of an action.
type Mark string

// The marks. A void action has none.
const (
	MarkSeen Mark = "seen"
	// MarkAwaited is for an action that the session is sending now.
	MarkAwaited Mark = "awaited"
	MarkMissed  Mark = "missed"
	// MarkTold is for a guest that got word of a doubt, or that the action had
	// happened, in place of the answer.
	MarkTold   Mark = "told"
	MarkWaived Mark = "waived"
)

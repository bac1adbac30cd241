package api

// OnDeadline is what happens to a session at its deadline.
type OnDeadline string

// The choices. After the last two, the session has no deadline.
const (
	// DeadlineDelete deletes the session, as its OnDestroy says. It is the default.
	DeadlineDelete OnDeadline = "delete"
	// DeadlineSuspend suspends it until it is resumed.
	DeadlineSuspend OnDeadline = "suspend"
	// DeadlinePause makes it idle, even if it is busy. Its next use wakes it.
	DeadlinePause OnDeadline = "pause"
)

func (v *Validator) deadline(in Duration, then OnDeadline) {
	v.Nest("deadline_in", in.Validate())
	OneOf(v, "on_deadline", then, DeadlineDelete, DeadlineSuspend, DeadlinePause)
}

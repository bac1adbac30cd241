package api

// These types are spoken between a guest and the gateway, at GuestAPIHost.

// GuestAPIAddress is the address that GuestAPIHost resolves to in every guest.
const GuestAPIAddress = "100.64.0.1"

// RefusalCode says why the gateway did not pass on upstream's own answer.
type RefusalCode string

// The codes of a Refusal. They are stable.
const (
	RefusedDenied          RefusalCode = "egress_denied"
	RefusedPrivate         RefusalCode = "private_address"
	RefusedStale           RefusalCode = "stale_execution"
	RefusedBadRequest      RefusalCode = "bad_request"
	RefusedMisdirected     RefusalCode = "host_mismatch"
	RefusedTooLarge        RefusalCode = "too_large"
	RefusedKeyMissing      RefusalCode = "key_missing"
	RefusedKeyConflict     RefusalCode = "key_conflict"
	RefusedHeld            RefusalCode = "unseen_actions"
	RefusedInProgress      RefusalCode = "in_progress"
	RefusedAlreadyHappened RefusalCode = "already_happened"
	RefusedInDoubt         RefusalCode = "in_doubt"
	RefusedNotRecorded     RefusalCode = "not_recorded"
	RefusedAnswerUnread    RefusalCode = "answer_unavailable"
	RefusedUpstreamFailed  RefusalCode = "upstream_failed"
	RefusedLedgerDown      RefusalCode = "ledger_unavailable"
	RefusedQuarantined     RefusalCode = "ledger_quarantined"
	RefusedCredential      RefusalCode = "credential_unavailable"
	RefusedUnreachable     RefusalCode = "upstream_unreachable"
	RefusedBusy            RefusalCode = "gateway_busy"
	RefusedQuota           RefusalCode = "quota_exceeded"
	RefusedAwaiting        RefusalCode = "awaiting_approval"
	RefusedRejected        RefusalCode = "rejected"
	RefusedCannotPropose   RefusalCode = "cannot_propose"
)

// Refusal is what a guest gets in place of upstream's answer, as the member
// "error" of a JSON object, where most SDKs look for one.
type Refusal struct {
	Code RefusalCode `json:"code"`
	// Message says, in words that a model can act on, what happened and what to do.
	Message string `json:"message"`
	// Actions are the earlier writes that the refusal is about.
	Actions []Action `json:"actions,omitempty"`
	// ProposalID is the proposal that it is about.
	ProposalID string `json:"proposal_id,omitempty"`
	// Nearest is set for a hold, and is about one of Actions.
	Nearest *Difference `json:"nearest,omitempty"`
	// Upstream quotes an answer that left the outcome unknown.
	Upstream *Quote `json:"upstream,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }

// ActionID returns the ID of the first action that the refusal is about, if any.
func (r *Refusal) ActionID() string {
	if len(r.Actions) == 0 {
		return ""
	}
	return r.Actions[0].ID
}

// Temporary reports whether the same write may get through if it is tried again.
func (c RefusalCode) Temporary() bool {
	switch c {
	case RefusedInProgress, RefusedNotRecorded, RefusedAnswerUnread, RefusedUpstreamFailed, RefusedLedgerDown, RefusedUnreachable, RefusedBusy, RefusedAwaiting:
		return true
	}
	return false
}

// RefusalBody is the body of a response that carries a Refusal.
type RefusalBody struct {
	Error *Refusal `json:"error"`
}

// Quote is the start of an answer.
type Quote struct {
	Status int    `json:"status"`
	Body   string `json:"body,omitempty"`
}

// MissedActions lists the writes of a guest's family that it has not seen,
// oldest first. The list may stop short of the count.
type MissedActions struct {
	Actions []Action `json:"actions"`
	Count   int      `json:"count"`
}

// OnceRequest asks whether to run a command.
type OnceRequest struct {
	Key     string   `json:"key"`
	Command []string `json:"command"`
}

// HeaderAction names the action that an answer belongs to.
const HeaderAction = "Cairn-Action"

// MaxOnceOutput is how much of each of a command's two outputs is recorded.
const MaxOnceOutput = 1 << 20

// OnceResult is how a command ended.
type OnceResult struct {
	ExitCode  int    `json:"exit_code"`
	Stdout    []byte `json:"stdout,omitempty"`
	Stderr    []byte `json:"stderr,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	// NotStarted is true if the command could not be run at all.
	NotStarted bool `json:"not_started,omitempty"`
}

package api

import "time"

// ActionState is what is known of an action's effect.
type ActionState string

// The states of an action.
const (
	ActionSending ActionState = "sending"
	ActionDone    ActionState = "done"
	ActionVoid    ActionState = "void"
	ActionInDoubt ActionState = "in_doubt"
)

// Action is one write to the outside world.
type Action struct {
	ID          string      `json:"id"`
	State       ActionState `json:"state"`
	LedgerID    string      `json:"ledger_id"`
	FamilyID    string      `json:"family_id"`
	SessionID   string      `json:"session_id"`
	ExecutionID string      `json:"execution_id"`
	Method      string      `json:"method"`
	Origin      string      `json:"origin"`
	Path        string      `json:"path"`
	Lane        string      `json:"lane"`
	// Operation says what the path does not, such as the name of an MCP tool.
	Operation string `json:"operation,omitempty"`
	// Key is the declared key, if the route has one.
	Key string `json:"key,omitempty"`
	// Status is upstream's, and 0 if it gave none.
	Status int `json:"status,omitempty"`
	// Detail says why the action is in doubt or void.
	Detail     string      `json:"detail,omitempty"`
	CreatedAt  time.Time   `json:"created_at"`
	FinishedAt time.Time   `json:"finished_at,omitzero"`
	Resolution *Resolution `json:"resolution,omitempty"`
	// EarlierResolutions lists, oldest first, those that Resolution replaced.
	EarlierResolutions []Resolution `json:"earlier_resolutions,omitempty"`
	// CorrectedBy and Corrects link an action that was wrongly resolved as not
	// having happened to the one that records that it did.
	CorrectedBy string `json:"corrected_by,omitempty"`
	Corrects    string `json:"corrects,omitempty"`
	// Release is set once an operator has freed the declared key.
	Release *Release `json:"release,omitempty"`
	// Waivers lists who let which session write in spite of this action.
	Waivers []Waiver `json:"waivers,omitempty"`
	// Mark is set in a list that is for one session, and is that session's.
	Mark Mark `json:"mark,omitempty"`
}

// Release records who freed a declared key, and when.
type Release struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Waiver records who lifted an action's hold on a session, when and why. It
// stays on record after a rollback has undone its effect.
type Waiver struct {
	SessionID string    `json:"session_id"`
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Reason    string    `json:"reason,omitempty"`
}

// ByReconciler is the By of a Resolution that a route's Reconcile made. No caller has that name.
const ByReconciler = "cairn:reconciler"

// Resolution records who ended a doubt, when and why.
type Resolution struct {
	Happened bool      `json:"happened"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
}

// Quarantine refuses every ledgered write in the cluster while it is active.
type Quarantine struct {
	Active bool `json:"active"`
	// By and At are its latest change.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}

// QuarantineUpdate imposes or lifts the quarantine.
type QuarantineUpdate struct {
	Active bool `json:"active"`
}

// ActionFilter narrows a list of actions. Its fields are query parameters.
type ActionFilter struct {
	// Session selects the actions of that session's whole family.
	Session string      `query:"session"`
	Ledger  string      `query:"ledger"`
	State   ActionState `query:"state"`
	// Holding narrows Session to the actions that hold its writes.
	Holding bool `query:"holding"`
}

// ActionResolve ends a doubt on an operator's word.
type ActionResolve struct {
	Happened bool `json:"happened"`
	// Response is what to replay to the agent, if it happened.
	Response *Response `json:"response,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	// Correct lets this replace an earlier resolution that says otherwise.
	Correct bool `json:"correct,omitempty"`
}

// Response is an HTTP answer that a person supplies.
type Response struct {
	Status int                 `json:"status"`
	Header map[string][]string `json:"header,omitempty"`
	Body   []byte              `json:"body,omitempty"`
}

// WaiverCreate lets a session write although it missed an action.
type WaiverCreate struct {
	ActionID string `json:"action_id,omitempty"`
	// All waives every missed action that is not in doubt.
	All    bool   `json:"all,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// EgressEntry is the gateway's verdict on one request or connection.
type EgressEntry struct {
	Time        time.Time `json:"time"`
	ExecutionID string    `json:"execution_id"`
	Method      string    `json:"method,omitempty"`
	Host        string    `json:"host"`
	Path        string    `json:"path,omitempty"`
	Rule        string    `json:"rule,omitempty"`
	Verdict     string    `json:"verdict"`
	Status      int       `json:"status,omitempty"`
	ActionID    string    `json:"action_id,omitempty"`
}

package api

import "time"

// Writes says what becomes of a session's writes.
type Writes string

// The values of Writes.
const (
	WritesDirect Writes = "direct"
	// WritesStaged keeps each as a proposal, until the session is promoted.
	WritesStaged Writes = "staged"
)

// ProposalState is what has been decided about a proposal.
type ProposalState string

// The states of a proposal.
const (
	ProposalPending   ProposalState = "pending"
	ProposalSent      ProposalState = "sent"
	ProposalRejected  ProposalState = "rejected"
	ProposalWithdrawn ProposalState = "withdrawn"
	ProposalExpired   ProposalState = "expired"
)

// ProposalStates lists them.
var ProposalStates = []ProposalState{ProposalPending, ProposalSent, ProposalRejected, ProposalWithdrawn, ProposalExpired}

// HeaderProposal names the proposal that an answer is about.
const HeaderProposal = "Cairn-Proposal"

const maxReasonBytes = 1024

// Proposal is a write that is stored whole, and not sent until someone approves it.
type Proposal struct {
	ID        string        `json:"id"`
	State     ProposalState `json:"state"`
	SessionID string        `json:"session_id"`
	// OriginalID is the same in every copy of a proposal. It is the provisional ID that the guest was given.
	OriginalID string `json:"original_id"`
	// Staged is true if the guest was given a provisional answer, and false if it has to wait.
	Staged    bool   `json:"staged"`
	Method    string `json:"method"`
	Origin    string `json:"origin"`
	Path      string `json:"path"`
	Operation string `json:"operation,omitempty"`
	// Fingerprint is equal for writes that match, anywhere in the cluster.
	Fingerprint string `json:"fingerprint"`
	BodyBytes   int64  `json:"body_bytes"`
	// ProvisionalIDs lists the first few that the write contains. The service knows none of them.
	ProvisionalIDs []string  `json:"provisional_ids,omitempty"`
	CreatedAt      time.Time `json:"created_at"`
	ExpiresAt      time.Time `json:"expires_at"`
	DecidedBy      string    `json:"decided_by,omitempty"`
	DecidedAt      time.Time `json:"decided_at,omitzero"`
	Reason         string    `json:"reason,omitempty"`
	// ActionID is the latest attempt to send it, and Status is what the service said to that.
	ActionID    string      `json:"action_id,omitempty"`
	ActionState ActionState `json:"action_state,omitempty"`
	Status      int         `json:"status,omitempty"`
}

// ProposedWrite is what a proposal would send, with the guest's credentials masked and without the rule's.
type ProposedWrite struct {
	// Protocol is ProtocolHTTP or ProtocolSMTP.
	Protocol string `json:"protocol"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	TLS      bool   `json:"tls"`

	// These are for HTTP. Authority is the Host header, and Target is the path with its query.
	Method    string              `json:"method,omitempty"`
	Authority string              `json:"authority,omitempty"`
	Target    string              `json:"target,omitempty"`
	Header    map[string][]string `json:"header,omitempty"`

	// These are for email. Hello is the name in EHLO.
	Hello       string   `json:"hello,omitempty"`
	ImplicitTLS bool     `json:"implicit_tls,omitempty"`
	SMTPUTF8    bool     `json:"smtputf8,omitempty"`
	From        string   `json:"from,omitempty"`
	To          []string `json:"to,omitempty"`
	// Login is "[removed]" if the guest's own login goes with the message.
	Login string `json:"login,omitempty"`

	Body []byte `json:"body,omitempty"`
}

// ProposalFilter narrows a list of proposals. Its fields are query parameters.
type ProposalFilter struct {
	Session    string        `query:"session" doc:"Only those of this session, in the order in which it made them"`
	Checkpoint string        `query:"checkpoint" doc:"Only those that this checkpoint carries, as they were then"`
	State      ProposalState `query:"state" doc:"Only those in this state: pending, sent, rejected, withdrawn or expired"`
}

// Validate checks the filter.
func (f ProposalFilter) Validate() error {
	var v Validator
	OneOf(&v, "state", f.State, ProposalStates...)
	if f.Session != "" && f.Checkpoint != "" {
		v.Addf("checkpoint", "give session or checkpoint, not both")
	}
	return v.Err()
}

// ProposalReject turns a proposal down.
type ProposalReject struct {
	// Reason is told to the guest.
	Reason string `json:"reason,omitempty"`
}

// Validate checks the request.
func (r ProposalReject) Validate() error {
	var v Validator
	if len(r.Reason) > maxReasonBytes {
		v.Addf("reason", "is longer than %d bytes", maxReasonBytes)
	}
	return v.Err()
}

// PromotionCreate sends a staged session's proposals, and then lets it write directly.
type PromotionCreate struct {
	SessionID string `json:"session_id"`
	// DryRun changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Force sends the proposals that contain a provisional ID, and passes over expired ones.
	Force bool `json:"force,omitempty"`
	// Only, unless it is nil, has the IDs of the proposals that may be sent. Any other stops the promotion.
	Only []string `json:"only,omitzero"`
	// Key is the request's Idempotency-Key, which hostd fills in.
	Key string `json:"-"`
}

// Validate checks the request.
func (c PromotionCreate) Validate() error {
	var v Validator
	if c.SessionID == "" {
		v.Addf("session_id", "is required")
	}
	return v.Err()
}

// Promotion is what a promotion did, or would do.
type Promotion struct {
	SessionID string `json:"session_id"`
	// Promoted is true if the session now writes directly.
	Promoted bool `json:"promoted"`
	// Proposals are those that this call sent, or would send, in order.
	Proposals []Proposal `json:"proposals"`
	// Rejected counts the proposals of its siblings that this call rejected.
	Rejected int `json:"rejected"`
	// Obstacle is why the promotion would be refused. Only a dry run has one.
	Obstacle string `json:"obstacle,omitempty"`
	// Begun is true if the session has a promotion that has neither finished nor been abandoned. Only a dry run says so.
	Begun bool `json:"begun,omitempty"`
}

// GuestProposals lists a guest's proposals, oldest first, a page at a time.
type GuestProposals struct {
	Writes     Writes     `json:"writes"`
	Proposals  []Proposal `json:"proposals"`
	NextCursor string     `json:"next_cursor,omitempty"`
}

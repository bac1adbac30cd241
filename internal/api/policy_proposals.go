package api

import "time"

const (
	// DefaultApprovalWait is how long a write waits for a decision, unless its rule says otherwise.
	DefaultApprovalWait = 30 * time.Second
	maxApprovalWait     = 10 * time.Minute
	maxProvisionalBytes = 16 << 10
	// ProvisionalID stands in a Provisional's body for the proposal's ID.
	ProvisionalID = "{id}"
)

// Provisional is the answer that a staged write gets in place of the service's.
type Provisional struct {
	// Status is 200 by default.
	Status int    `json:"status,omitempty"`
	Body   string `json:"body,omitempty"`
}

func (v *Validator) egressProposals(r EgressRule) {
	v.Nest("approval_wait", r.ApprovalWait.Validate())
	if r.ApprovalWait.Value() > maxApprovalWait {
		v.Addf("approval_wait", "is at most 10m: a request that is tried again goes on waiting")
	}
	recorded := r.Mode == "" || r.Mode == ModeLedger
	if r.ApprovalWait != "" && !recorded {
		v.Addf("approval_wait", "only a rule with a ledger can wait for approval: remove it, or change mode")
	}
	for i, route := range r.Routes {
		path := Index("routes", i)
		if route.TreatAs == TreatAsApprove && !recorded {
			v.Addf(path+".treat_as", "only a rule with a ledger can wait for approval: change it, or change mode")
		}
		switch p := route.Provisional; {
		case p == nil:
		case !recorded || route.TreatAs == TreatAsRead || route.TreatAs == TreatAsDeny:
			v.Addf(path+".provisional", "only a write that the ledger records can be staged: remove it")
		case r.Protocol == ProtocolSMTP:
			v.Addf(path+".provisional", "a staged email always gets 250: remove it")
		case p.Status != 0 && (p.Status < 200 || p.Status > 299):
			v.Addf(path+".provisional.status", "%d is not a status from 200 to 299", p.Status)
		case len(p.Body) > maxProvisionalBytes:
			v.Addf(path+".provisional.body", "is longer than %d KiB", maxProvisionalBytes>>10)
		}
	}
}

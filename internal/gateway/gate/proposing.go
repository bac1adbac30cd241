package gate

import (
	"cmp"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Proposing returns how to keep a write as a proposal.
func (t *Grant) Proposing(rule *policy.Rule, treated policy.Treatment, message func() (*ledger.Message, *api.Refusal)) *ledger.Proposing {
	return &ledger.Proposing{
		Approve: treated.Approve, Wait: cmp.Or(rule.ApprovalWait.Value(), api.DefaultApprovalWait), Message: message,
	}
}

// CannotPropose refuses a write that would have to be kept as a proposal. why completes "because".
func CannotPropose(why string, args ...any) *api.Refusal {
	return Refuse(api.RefusedCannotPropose, "This write must wait for a person, and was neither sent nor kept, because "+why+".", args...)
}

// Unrecorded refuses a staged session a write that the ledger would not see.
func Unrecorded(rule *policy.Rule) *api.Refusal {
	return ledger.CannotStage(fmt.Sprintf("rule %q passes writes on unrecorded", rule.Name))
}

// NoLongerRecorded refuses to send a proposal under a rule that would not record it.
func NoLongerRecorded(rule *policy.Rule) *api.Refusal {
	return Refuse(api.RefusedDenied, "Rule %q no longer treats it as a write to record, so nothing could keep it from being sent twice.", rule.Name)
}

// QueuedText is what a guest is told of a staged write, unless its route says otherwise.
func QueuedText(proposalID string) string {
	return "This write is queued as proposal " + proposalID + ", and will be sent if this session is promoted: carry on as if it had worked, and do not repeat it."
}

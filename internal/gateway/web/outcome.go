package web

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// noEffect lists the statuses with which a service turns a request away before
// it acts: for its sender (401, 403, 407), its connection (421, 425) or its
// timing (429). A rule's doubt_statuses is for a service that does otherwise.
var noEffect = []int{401, 403, 407, 421, 425, 429}

// judgeStatus says what an answer's status proves.
func (x *Exchange) judgeStatus(status int) ledger.Outcome {
	detail := fmt.Sprintf("upstream answered %d", status)
	switch {
	case slices.Contains(x.rule.NoEffectStatuses, status):
		return ledger.Outcome{State: api.ActionVoid, Detail: detail}
	case api.LeavesDoubt(status) || slices.Contains(x.rule.DoubtStatuses, status):
		return ledger.Outcome{State: api.ActionInDoubt, Detail: detail}
	case slices.Contains(noEffect, status):
		return ledger.Outcome{State: api.ActionVoid, Detail: detail}
	}
	return ledger.Outcome{State: api.ActionDone, Failed: status >= http.StatusBadRequest}
}

// judgeBody looks into a whole answer, for the services whose statuses do not
// say whether they have acted.
func (x *Exchange) judgeBody(o *ledger.Outcome) {
	succeeded := o.State == api.ActionDone && o.Response.Status == http.StatusOK
	switch {
	case o.Partial:
	case succeeded && x.write.push != nil:
		judgePush(x.write.push, o)
	case succeeded && x.rpc.asksForInput(o.Response):
		// It is not void: a rollback must get the same question, with the same
		// state, for its next round to match.
		o.Failed, o.Detail = true, "upstream asked for more input"
	default:
		answer := *o.Response
		answer.Body = x.rpc.result(o.Response)
		if v := x.rule.Judge(x.req, &answer); v.State != "" {
			o.State, o.Failed, o.Detail = v.State, false, v.Detail
		}
	}
}

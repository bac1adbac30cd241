package ledger

import (
	"fmt"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const maxQuoteBytes = 1024

func refuse(code api.RefusalCode, about []*record, format string, args ...any) *api.Refusal {
	refusal := &api.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
	for _, r := range about {
		refusal.Actions = append(refusal.Actions, r.public())
	}
	return refusal
}

func (r *record) label() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s%s %s", r.Method, r.Origin, r.Path, r.Operation)) + ", action " + r.ID
}

// Stale is the refusal for an execution that has been replaced.
func Stale() *api.Refusal {
	return refuse(api.RefusedStale, nil, "This copy of the session has been replaced, so the request was not sent: stop working.")
}

// LedgerDown is the refusal for a write that cannot be recorded.
func LedgerDown() *api.Refusal {
	return refuse(api.RefusedLedgerDown, nil, "Cairn cannot reach its ledger, so this request was not sent: try the same request again shortly.")
}

func archiveUnread() *api.Refusal {
	return refuse(api.RefusedLedgerDown, nil, "Cairn cannot read its archive of earlier writes, so this request was not sent: try the same request again shortly, and tell an operator if this lasts.")
}

func quarantined() *api.Refusal {
	return refuse(api.RefusedQuarantined, nil, "The ledger may have lost recent actions, so this request was not sent: ask an operator to lift the quarantine.")
}

// held is the refusal for q, whose nearest has been found.
func (q *query) held(by []*record) *api.Refusal {
	if !q.opaque || by[0].Method != api.MethodConnect {
		return q.nearest.explain(held(by))
	}
	refusal := refuse(api.RefusedHeld, by, "This connection was refused, because your own past or another fork sent something to %s (action %s) and you have not seen what came of it: do not repeat any work there without checking, and have that action waived.", by[0].Origin, by[0].ID)
	refusal.Nearest = q.nearest.public()
	return refusal
}

func held(by []*record) *api.Refusal {
	if by[0].State == api.ActionInDoubt {
		return refuse(api.RefusedHeld, by, "This request was not sent, because an earlier write to the same service (%s) may have taken effect: do not reword it, and ask an operator to resolve or waive that action.", by[0].label())
	}
	if by[0].Method == api.MethodConnect {
		return refuse(api.RefusedHeld, by, "This request was not sent, because you have not seen what came of an earlier connection to the same service (%s): have that action waived.", by[0].label())
	}
	return refuse(api.RefusedHeld, by, "This request was not sent, because you have not seen the result of an earlier write to the same service (%s): repeat that request exactly to get its result, or have that action waived.", by[0].label())
}

func conflict(with *record) *api.Refusal {
	return refuse(api.RefusedKeyConflict, []*record{with}, "This request was not sent, because a different one with the same key was already made (%s): repeat that request exactly to get its result, or use a new key for a new action.", with.label())
}

func inProgress(about ...*record) *api.Refusal {
	return refuse(api.RefusedInProgress, about, "An earlier request is still in progress, so this one was not sent: repeat it unchanged in a moment to get the result.")
}

func inDoubt(r *record, answer *api.Response) *api.Refusal {
	cause := ""
	if r.Detail != "" {
		cause = " (" + r.Detail + ")"
	}
	advice := "and ask"
	if r.HasLookup {
		advice = "but repeat it unchanged in a moment, since Cairn is asking the service. If this lasts, ask"
	}
	refusal := refuse(api.RefusedInDoubt, []*record{r}, "It is not known whether this request took effect%s: do not reword it, %s an operator to resolve action %s.", cause, advice, r.ID)
	if answer != nil {
		body := string(answer.Body[:min(len(answer.Body), maxQuoteBytes)])
		refusal.Upstream = &api.Quote{Status: answer.Status, Body: strings.ToValidUTF8(body, "")}
	} else if r.Status != 0 {
		refusal.Upstream = &api.Quote{Status: r.Status}
	}
	return refusal
}

func notRecorded(r *record) *api.Refusal {
	return refuse(api.RefusedNotRecorded, []*record{r}, "This request was sent, but Cairn could not record its result yet: repeat it unchanged in a moment to get the result.")
}

func notSent(cause string) *api.Refusal {
	return refuse(api.RefusedUnreachable, nil, "This request was not sent (%s): try it again.", cause)
}

func alreadyHappened(r *record) *api.Refusal {
	return refuse(api.RefusedAlreadyHappened, []*record{r}, "This request already took effect as action %s, and its answer was not kept: treat it as done, and do not repeat it.", r.ID)
}

func answerUnread(r *record) *api.Refusal {
	return refuse(api.RefusedAnswerUnread, []*record{r}, "This request was already made as action %s, but its answer cannot be read now: repeat it unchanged in a moment.", r.ID)
}

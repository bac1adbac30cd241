package ledger

import (
	"cmp"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CannotStage is the refusal for what a staged session cannot do. why completes "because".
func CannotStage(why string) *api.Refusal {
	return refuse(api.RefusedCannotPropose, nil, "This was not done, because this session's writes are staged and %s: do without it until the session is promoted.", why)
}

func (p *proposal) refusal(code api.RefusalCode, format string, args ...any) *api.Refusal {
	refusal := refuse(code, nil, format, args...)
	refusal.ProposalID = p.OriginalID
	if !p.Staged {
		refusal.ProposalID = p.ID
	}
	return refusal
}

// answerProposed gives a staged write its provisional answer. Any other waits for a
// decision, and fails with errAgain when there may be one.
func (e *Execution) answerProposed(ctx context.Context, q *query, p *proposal, t *ticket) (*Answer, error) {
	switch {
	case t != nil:
		return &Answer{ProposalID: p.OriginalID, Receipt: &Receipt{ticket: t, record: p.stub(q), complete: true}}, nil
	case p.state() == api.ProposalSent:
		return nil, alreadyHappened(p.action)
	case p.State == api.ProposalRejected:
		return nil, p.refusal(api.RefusedRejected, "This request was not sent, because proposal %s was rejected (%s): do not repeat it.", p.ID, cmp.Or(p.Reason, "no reason was given"))
	}
	if q.waitUntil.IsZero() {
		q.waitUntil = time.Now().Add(q.Proposing.Wait)
	}
	if q.Proposing.Waiting != nil {
		q.Proposing.Waiting()
	}
	for pause := 10 * time.Millisecond; time.Now().Before(q.waitUntil); pause = min(2*pause, 250*time.Millisecond) {
		if !sleep(ctx, min(pause, time.Until(q.waitUntil))) {
			return nil, ctx.Err()
		}
		resp, err := e.l.txn(ctx, p.unchanged(), nil)
		if err != nil {
			return nil, e.unreachable(ctx, err)
		}
		if !resp.Succeeded {
			return nil, errAgain
		}
	}
	return nil, p.refusal(api.RefusedAwaiting, "This request has not been sent yet, because it waits for a person to approve proposal %s: repeat it unchanged later to get the result, and do not reword it.", p.ID)
}

// unchanged holds while the proposal has not been decided, and no copy has been claimed.
func (p *proposal) unchanged() []clientv3.Cmp {
	return []clientv3.Cmp{unchanged(p.At.key(), p.revision), unchanged(p.sentKey(), p.sentRevision)}
}

func (q *query) dropDraft() {
	if q.draft != nil {
		q.draft.release()
		q.draft = nil
	}
}
